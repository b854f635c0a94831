"""All that differs among operating systems, but for the sandbox, which only Linux has."""
