# Extracted from test-endings.R:101

#
# Failed to extract test:
# Failed to find test at line 101.
