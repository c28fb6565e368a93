"""Where data comes from: NESO's portal, files as people save them, and the simulator."""
