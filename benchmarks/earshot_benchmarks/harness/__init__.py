"""What the measurements and the tests share: servers, processes, tables and intervals."""
