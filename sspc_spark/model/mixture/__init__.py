"""The concise search's answer: a mixture model of the rows, which also labels new ones."""
