"""The decoders of compressed blocks, after the Khronos Data Format Specification."""
