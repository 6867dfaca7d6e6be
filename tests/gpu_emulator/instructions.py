"""PTX's instructions as C, by NVIDIA's description of the ISA. Every register is a `u64`.

Anything that is not known here is refused. That includes every operation that would round otherwise
than a CPU: fused, approximate or flushing ones, and those that the driver would be free to fuse.
"""

import re

_TYPE = re.compile(r"[bsuf](8|16|32|64)|pred")
_SPACES = {"global": "GLOBAL", "shared": "SHARED", "local": "LOCAL"}
_SPECIAL_REGISTERS = {
    "%tid.x": "t->index",
    "%ntid.x": "t->block_size",
    "%ctaid.x": "t->block_index",
    "%nctaid.x": "t->block_count",
    "%dynamic_smem_size": "t->dynamic_bytes",
}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%"}
_OPERATORS |= {"and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_REFUSED = {"approx", "full", "ftz", "sat", "cc", "rz", "rm", "rp"}


def c_name(name):
    return "v_" + re.sub(r"\W", "_", name)


def _bits(kind):
    return 1 if kind == "pred" else int(kind[1:])


def _split(operands):
    return [each.strip() for each in re.findall(r"(?:\{[^}]*\}|[^,])+", operands)]


def _elements(operand):
    return _split(operand[1:-1]) if operand.startswith("{") else [operand]


class Scope:
    """A kernel's names: the addresses of its variables, its registers and its tables of labels."""

    def __init__(self):
        self.addresses, self.registers, self.tables, self.pauses = {}, set(), {}, 0

    def raw(self, operand):
        if known := _SPECIAL_REGISTERS.get(operand) or self.addresses.get(operand):
            return known
        if operand.startswith("!"):
            return f"!{self.raw(operand[1:])}"
        if re.fullmatch(r"0[dDfF][0-9A-Fa-f]{8,16}", operand):
            return f"0x{operand[2:]}ULL"
        if re.fullmatch(r"-?(0x[0-9a-fA-F]+|\d+)U?", operand):
            return f"{int(operand.rstrip('U'), 0) % 2**64}ULL"
        if not re.fullmatch(r"%?\w+", operand):
            raise NotImplementedError(operand)
        self.registers.add(c_name(operand))
        return f"r->{c_name(operand)}"

    def get(self, operand, kind):
        raw, bits = self.raw(operand), _bits(kind)
        if kind == "pred":
            return f"({raw}&1)"
        if kind.startswith("f"):
            return f"F{bits}({raw})"
        return f"(s64)(int{bits}_t){raw}" if kind.startswith("s") else f"(u64)(uint{bits}_t){raw}"

    def put(self, operand, kind, value):
        if operand == "_":
            return ""
        raw, bits = self.raw(operand), _bits(kind)
        if kind == "pred":
            return f"{raw}=({value})&1;"
        if kind.startswith("f"):
            return f"{raw}=BITS{bits}({value});"
        return f"{raw}=({'int' if kind.startswith('s') else 'uint'}{bits}_t)({value});"

    def pause(self, reason):
        """Return to the scheduler, which later resumes just after this."""
        self.pauses += 1
        return f"t->resume_at={self.pauses};return {reason};resume{self.pauses}:;"


class Instruction:
    """One statement, without its guard. The method `_on_NAME` translates the opcode NAME."""

    def __init__(self, scope, statement):
        name, _, operands = statement.replace("\t", " ").partition(" ")
        self.opcode, *self.modifiers = name.split(".")
        self.scope, self.statement, self.operands = scope, statement, _split(operands.strip())
        self.kinds = [each for each in self.modifiers if _TYPE.fullmatch(each)]
        self.kind = self.kinds[-1] if self.kinds else "pred"
        self.bits, self.is_float = _bits(self.kind), self.kind.startswith("f")
        self.space = next((_SPACES[each] for each in self.modifiers if each in _SPACES), "GENERIC")

    def as_c(self):
        translate = getattr(self, f"_on_{self.opcode}", None)
        self._require(translate and not _REFUSED.intersection(self.modifiers))
        return translate()

    def _require(self, condition):
        if not condition:
            raise NotImplementedError(self.statement)

    def _get(self, index, kind=None):
        return self.scope.get(self.operands[index], kind or self.kind)

    def _raw(self, index):
        return self.scope.raw(self.operands[index])

    def _put(self, value, kind=None):
        return self.scope.put(self.operands[0], kind or self.kind, value)

    # Control

    def _on_bra(self):
        return f"goto {c_name(self.operands[0])};"

    def _on_brx(self):
        labels = enumerate(self.scope.tables[self.operands[1]])
        cases = "".join(f"case {index}:goto {c_name(label)};" for index, label in labels)
        return f'switch({self._get(0, "u32")}){{{cases}}}fault("a jump outside its table");'

    def _on_ret(self):
        return "return ENDED;"

    _on_exit = _on_ret

    def _on_trap(self):
        return 'fault("a trap");'

    def _on_barrier(self):
        self._require(self.modifiers == ["sync"] and self.operands == ["0"])
        return self.scope.pause("AT_BARRIER")

    def _on_shfl(self):
        mode, lane, given = self.modifiers[1], "t->index%32", self._get(2)
        self._require(self.operands[3:] == ["0" if mode == "up" else "31", "-1"])
        sources = {"idx": given, "bfly": f"{lane}^{given}"}
        sources["up"] = f"{lane}<{given}?{lane}:{lane}-{given}"
        offer = f"t->offered={self._raw(1)};t->source_lane={sources[mode]};"
        return offer + self.scope.pause("AT_SHUFFLE") + self._put("t->received")

    # Memory

    def _address(self, operand):
        base, _, offset = operand[1:-1].partition("+")
        return f"{self.scope.raw(base)}+({offset or 0}LL)"

    def _on_elements(self, address, count, access):
        """Code for each element of a vector, from its number and its arguments for an access."""
        size, code = self.bits // 8, f"u64 a={self._address(address)};"
        if count > 1 and "param" not in self.modifiers:
            code += f'if(a%{count * size})fault("a misaligned vector");'
        for index in range(count):
            code += access(index, f"t,{self.space},a+{index * size},{size}")
        return f"{{{code}}}"

    def _on_ld(self):
        targets, kind = _elements(self.operands[0]), self.kind.replace("f", "b")
        function = "load_atomically" if "volatile" in self.modifiers else "load"

        def access(index, arguments):
            value = f"{function}({arguments})"
            if "param" in self.modifiers:
                value = f"((uint{self.bits}_t*)a)[{index}]"
            return self.scope.put(targets[index], kind, value)

        return self._on_elements(self.operands[1], len(targets), access)

    def _on_st(self):
        self._require("param" not in self.modifiers)
        values = list(map(self.scope.raw, _elements(self.operands[1])))
        return self._on_elements(
            self.operands[0], len(values), lambda index, given: f"store({given},{values[index]});"
        )

    def _on_atom(self):
        self._require(not self.is_float)
        old = f"({'int' if self.kind.startswith('s') else 'uint'}{self.bits}_t)old"
        if "cas" in self.modifiers:
            new = f"{old}=={self._get(2)}?{self._get(3)}:old"
        elif "max" in self.modifiers:
            new = f"{old}>{self._get(2)}?{old}:{self._get(2)}"
        else:
            self._require("add" in self.modifiers)
            new = f"old+{self._get(2)}"
        return self._on_elements(
            self.operands[1],
            1,
            lambda _, given: (
                f"u64 old=load_atomically({given});store_atomically({given},{new});"
                + self._put("old")
            ),
        )

    def _on_cvta(self):
        if self.space != "SHARED":
            return self._put(self._get(1))
        return self._put(f"{self._get(1)}{'-' if 'to' in self.modifiers else '+'}SHARED_WINDOW")

    # Moves, choices and conversions

    def _on_mov(self):
        targets, sources = _elements(self.operands[0]), _elements(self.operands[1])
        if self.kind == "pred":
            return self._put(self._raw(1))
        width = self.bits // len(sources)
        parts = (f"{self.scope.get(x, f'b{width}')}<<{width * i}" for i, x in enumerate(sources))
        code, width = f"u64 v={'|'.join(parts)};", self.bits // len(targets)
        for index, target in enumerate(targets):
            code += self.scope.put(target, f"b{width}", f"v>>{width * index}")
        return f"{{{code}}}"

    def _on_selp(self):
        return self._put(f"{self._raw(3)}?{self._raw(1)}:{self._raw(2)}", f"b{self.bits}")

    def _on_setp(self):
        self._require(len(self.operands) == 3)
        one, two, name = self._get(1), self._get(2), self.modifiers[0]
        unordered = f"({one}!={one}||{two}!={two})"
        if name in ("nan", "num"):
            return self._put(unordered if name == "nan" else f"!{unordered}", "pred")
        test = f"{one}{_COMPARISONS[name[:2]]}{two}"
        if self.is_float:
            test = f"{unordered}||{test}" if name.endswith("u") else f"!{unordered}&&{test}"
        return self._put(test, "pred")

    def _on_cvt(self):
        target, value = self.kinds[0], self._get(1)
        for name, function in _ROUNDINGS.items():
            value = f"{function}({value})" if name in self.modifiers else value
        if target.startswith("f") or not self.is_float:
            return self._put(value, target)
        # A GPU saturates where a CPU does not, so the two would differ if the result were used.
        bits, is_signed = _bits(target), target.startswith("s")
        low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1)) if is_signed else (0, 2**bits)
        saturated = (
            f"v>={high}.0?{high - 1}ULL:!(v>{low}.0)?{low % 2**64}ULL:v<0?(u64)(s64)v:(u64)v"
        )
        return f"{{double v={value};{self._put(saturated, target)}}}"

    # Arithmetic

    def _on_add(self):
        self._require(not self.is_float or "rn" in self.modifiers)
        return self._put(f"{self._get(1)}{_OPERATORS[self.opcode]}{self._get(2)}")

    _on_sub = _on_and = _on_or = _on_xor = _on_add

    def _on_mul(self):
        if self.is_float:
            self._require(self.opcode == "mul")
            return self._on_add()
        kind = f"{self.kind[0]}{2 * self.bits}" if "wide" in self.modifiers else self.kind
        product = f"{self._get(1)}*{self._get(2)}"
        if "hi" in self.modifiers:
            wide = "__int128" if self.kind.startswith("s") else "unsigned __int128"
            product = f"(u64)(({wide}){product}>>{self.bits})"
        return self._put(product + (f"+{self._get(3, kind)}" if self.opcode == "mad" else ""), kind)

    _on_mad = _on_mul

    def _on_div(self):
        check = "" if self.is_float else f'if(!{self._get(2)})fault("a division by zero");'
        return check + self._on_add()

    _on_rem = _on_div

    def _on_min(self):
        one, two, is_max = self._get(1), self._get(2), self.opcode == "max"
        if not self.is_float:
            return self._put(f"{one}{'>' if is_max else '<'}{two}?{one}:{two}")
        of_equals = f"F{self.bits}({self._raw(1)}{'&' if is_max else '|'}{self._raw(2)})"  # -0 < 0
        return self._put(f"{one}=={two}?{of_equals}:f{self.opcode}({one},{two})")

    _on_max = _on_min

    def _on_neg(self):
        return self._put(f"-{self._get(1)}")

    def _on_not(self):
        return self._put(f"~{self._get(1)}")

    def _on_abs(self):
        value = self._get(1)
        return self._put(f"fabs({value})" if self.is_float else f"{value}<0?-{value}:{value}")

    def _on_sqrt(self):
        return self._put(f"sqrt({self._get(1)})")

    def _on_rcp(self):
        return self._put(f"1/{self._get(1)}")

    def _on_copysign(self):
        return self._put(f"copysign({self._get(2)},{self._get(1)})")

    # Bits

    def _on_shl(self):
        count = self._get(2, "u32")
        return self._put(f"{count}>={self.bits}?0:{self._get(1)}<<{count}")

    def _on_shr(self):
        value, count = self._get(1), self._get(2, "u32")
        emptied = f"{value}>>63" if self.kind.startswith("s") else "0"
        return self._put(f"{count}>={self.bits}?{emptied}:{value}>>{count}")

    def _on_shf(self):
        both, count = f"({self._get(2)}<<32|{self._get(1)})", self._get(3)
        count = f"({count}&31)" if "wrap" in self.modifiers else f"({count}>32?32:{count})"
        return self._put(f"{both}<<{count}>>32" if "l" in self.modifiers else f"{both}>>{count}")

    def _on_bfe(self):
        start, length = self._get(2, "u8"), self._get(3, "u8")
        at_top = f"((u64)({self._get(1)}>>{start})<<(64-{length}))"
        extended = "s64" if self.kind.startswith("s") else "u64"
        return self._put(f"{length}?({extended}){at_top}>>(64-{length}):0")

    def _on_popc(self):
        return self._put(f"__builtin_popcountll({self._get(1)})", "u32")
