"""Keys that we add to a schema."""

# Where a canonical schema keeps its grammar.
COMPILED_KEY = "$compiled"
# The caller checks the answer with the type that the schema came from, so nothing else need.
READ_BY_CALLER = "$readByCaller"
