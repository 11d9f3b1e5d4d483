"""The report page, and the plots and overlays in it."""
