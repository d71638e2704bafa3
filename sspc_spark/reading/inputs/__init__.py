"""Opening files, folders and data frames as `Raw` rows, before their columns are judged."""
