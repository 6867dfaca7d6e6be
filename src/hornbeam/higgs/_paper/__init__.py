"""The paper's table and figures. Each part is a function that writes its own files."""
