"""Questions about a moment, answered from what is published. Nothing here is an asset."""
