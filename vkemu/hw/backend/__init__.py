"""The pixel back end: runs waves of quads, and writes them to the attachments."""
