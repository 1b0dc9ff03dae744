"""Reading a corpus (a manifest, a Kaldi folder, a folder of audio or one audio file) and its passages."""
