"""A kernel's PTX as a shared library, in which a thread is a function that can pause and resume.

The driver runs this module with the path of a file of PTX, whose suffix is then replaced.
"""

import re
import subprocess
import sys
from pathlib import Path

from tests.gpu_emulator.instructions import Instruction, Scope, c_name

_VARIABLE = re.compile(
    r"\.(?P<space>shared|const|global|local)\s+\.align\s+(?P<align>\d+)\s+\.[bsuf](?P<bits>\d+)\s+"
    r"(?P<name>[\w$]+)(?:\[(?P<count>\d*)\])?(?:\s*=\s*\{?(?P<values>[^};]*)\}?)?"
)
_ENTRY = re.compile(r"\.entry (\w+)\([^)]*?(\w+)\[\d+\]\s*\)([^{]*)\{(.*)\}", re.DOTALL)
_ITEM = re.compile(r"\s*(?:[{}]|([\w$]+):(?!:)|([^;]+);)")
_ENDS_A_RUN = ("bra", "brx", "ret", "exit")
_FLAGS = "-O0 -w -pipe -fwrapv -ffp-contract=off -fno-strict-aliasing -shared -fPIC"


class _Memory:
    """Where a kernel's variables lie: in shared memory, on the stack or among its constants."""

    def __init__(self, ptx):
        self.addresses, self.constants = {}, bytearray(1)
        self.sizes = {"shared": 0, "local": 0}
        for variable in _VARIABLE.finditer(ptx):
            is_extern = re.search(rf"\.extern\s+{re.escape(variable[0])}", ptx)
            is_dynamic = is_extern and variable["count"] == ""  # Only an array without a size is.
            self.addresses[variable["name"]] = "DYNAMIC" if is_dynamic else self._place(variable)

    def _place(self, variable):
        space, align, width = variable["space"], int(variable["align"]), int(variable["bits"]) // 8
        size = width * int(variable["count"] or 1)
        if space in self.sizes:
            start = self.sizes[space] + -self.sizes[space] % align
            self.sizes[space] = start + size
            return f"{start}ULL" if space == "shared" else f"((u64)t->stack+{start})"
        self.constants += bytes(-len(self.constants) % align)
        start, given = len(self.constants), b""
        for value in variable["values"].split(",") if variable["values"] else ():
            given += (int(value, 0) % 256**width).to_bytes(width, "little")
        self.constants += given.ljust(size, b"\0")
        return f"((u64)constants+{start})"


def _statements(scope, body):
    """The body as lines of C. Instructions are counted at the end of each straight run."""
    for name, labels in re.findall(r"([\w$]+):\s*\.branchtargets([^;]+);", body):
        scope.tables[name] = re.findall(r"[\w$]+", labels)
    count = 0
    for label, statement in _ITEM.findall(body):
        if label:
            yield f"t->instructions+={count};{c_name(label)}:;"
            count = 0
        elif statement and not statement.startswith("."):
            guard, text = re.fullmatch(r"(?:@(\S+)\s+)?(.*)", statement.strip(), re.DOTALL).groups()
            instruction, count = Instruction(scope, text), count + 1
            if instruction.opcode in _ENDS_A_RUN:
                yield f"t->instructions+={count};"
                count = 0
            code = instruction.as_c()
            yield f"if({scope.raw(guard)}){{{code}}}" if guard else code


def as_c(ptx):
    ptx = re.sub("//.*", "", ptx)
    if ".func" in ptx:
        raise NotImplementedError("a call to another function")
    name, parameter, bounds, body = _ENTRY.search(ptx).groups()
    memory, scope = _Memory(ptx), Scope()
    scope.addresses = memory.addresses | {parameter: "((u64)t->parameters)"}
    lines = "\n".join(_statements(scope, body))
    resumes = "".join(f"case {each}:goto resume{each};" for each in range(1, scope.pauses + 1))
    shared_bytes = memory.sizes["shared"] + -memory.sizes["shared"] % 16
    return f"""
#include "thread.h"
#define DYNAMIC {shared_bytes}ULL
static const _Alignas(64) unsigned char constants[] = {{{",".join(map(str, memory.constants))}}};
typedef struct {{ u64 {",".join(sorted(scope.registers))}; }} Registers;
static enum Pause run(Thread *thread, void *registers) {{
    register Thread *t = thread;
    register Registers *r = registers;
    switch (t->resume_at) {{ {resumes} }}
    {lines}
    return ENDED;
}}
const Kernel kernel = {{
    "{name}", run, sizeof(Registers), {shared_bytes}, {memory.sizes["local"]},
    {re.search(r"maxntid ([0-9]+)", bounds)[1]}, constants, sizeof constants
}};
"""


def build(source):
    """Leave `NAME.ptx` and `NAME.so` in place of a file `NAME.ANYTHING`. Others may race to."""
    library = source.with_name(f"{source.name}.so")
    command = ["gcc", *_FLAGS.split(), "-I", Path(__file__).parent, "-o", library, "-x", "c", "-"]
    command += ["-L", source.parent, "-l:libcuda.so.1", "-lm"]
    subprocess.run(command, input=as_c(source.read_text()), text=True, check=True)
    source.replace(source.with_suffix(".ptx"))
    library.replace(source.with_suffix(".so"))


if __name__ == "__main__":
    build(Path(sys.argv[1]))
