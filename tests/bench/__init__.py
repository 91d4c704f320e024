"""`make bench`: SafeNodePool beside its peers. docs/benchmarks.md has the method."""
