"""The reasons why a recording cannot be compared with its text."""

WRONG_PASSAGE = "wrong passage: what was read is not this text; check the `text` of this recording"
NO_TIMES = (
    "no word times: the model has no English CTC head; extract with --aligner listener, or give `words`"
)
TRANSCRIPT_TOO_LONG = "the transcript does not fit in the audio; check the `transcript` of this recording"
TIMES_TOO_LATE = "the word times run past the end of the audio; check the `words` of this recording"
NOT_ENGLISH = "the text is not English, and only English readings can be followed; check the `text`"
