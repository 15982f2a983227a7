"""Facts about each definition (what it calls, writes and imports), and so who calls whom."""
