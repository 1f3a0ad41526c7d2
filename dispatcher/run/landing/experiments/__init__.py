"""Running the tests on made-up commits, beside the merge queue."""
