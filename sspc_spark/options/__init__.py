"""Every option, declared once with its default, its help and its check."""
