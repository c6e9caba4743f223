"""From files and folders, in any format, to one table of cells."""
