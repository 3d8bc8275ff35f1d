"""Writers of CSV, MCAP, Audacity and HTML output."""
