"""What DATA names: a manifest, a Kaldi folder, a folder of audio or one audio file, and the passage files."""
