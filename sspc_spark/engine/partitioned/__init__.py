"""The plan for tables that fit no single machine: rows are spread over tasks."""
