"""A package, so that its fixtures can stop Spark before other tests run."""
