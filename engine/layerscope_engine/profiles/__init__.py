"""Records of times, this host's and a device's. Nothing here needs torch."""
