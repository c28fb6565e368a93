"""TC-TSS: an encoder of frequency windows, trained by contrast with no labels."""
