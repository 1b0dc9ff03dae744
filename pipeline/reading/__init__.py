"""Reading along: from cached log-probabilities and contours to word times, miscues and measures."""
