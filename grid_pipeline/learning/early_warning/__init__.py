"""Early warning: the chance that frequency leaves the band soon, from past samples only."""
