-- Records format 1. Columns called details, value and the like hold JSON. A number is never used twice.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE pupils (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  code TEXT NOT NULL,  -- The id that the school gives.
  name TEXT NOT NULL,
  details TEXT NOT NULL,  -- The latest school, class and grade, and the roster's other columns.
  known INTEGER NOT NULL,  -- 0 if this only stands in for the unknown reader of one recording.
  former TEXT NOT NULL DEFAULT '[]'  -- The ids and names that a person has put right.
);

-- Who was on the roster of each round, so that the absent can be listed.
CREATE TABLE enrolments (
  round TEXT NOT NULL,
  pupil INTEGER NOT NULL REFERENCES pupils ON DELETE CASCADE,
  date TEXT NOT NULL,
  grade TEXT,
  PRIMARY KEY (round, pupil)
) WITHOUT ROWID;
CREATE INDEX enrolments_by_pupil ON enrolments (pupil);

CREATE TABLE passages (id INTEGER PRIMARY KEY, name TEXT NOT NULL, text TEXT NOT NULL UNIQUE);

-- Each reading as it came in. What a person changed afterwards is in `changes`.
CREATE TABLE readings (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  audio TEXT NOT NULL UNIQUE,  -- The checksum that the caches know its audio by.
  label TEXT NOT NULL,  -- Its id in scores.csv.
  file TEXT NOT NULL,
  segment_start REAL NOT NULL,
  segment_end REAL NOT NULL,
  pupil INTEGER NOT NULL REFERENCES pupils,
  unmatched TEXT NOT NULL,  -- Why no pupil could be found for it.
  passage INTEGER NOT NULL,  -- 0 for none.
  round TEXT NOT NULL,
  date TEXT NOT NULL,
  details TEXT NOT NULL,  -- The other columns of its manifest and roster.
  time_limit REAL NOT NULL,
  recording INTEGER NOT NULL DEFAULT 0  -- 1 while a browser is still sending its sound.
);
CREATE INDEX readings_by_pupil ON readings (pupil);
CREATE INDEX readings_by_file ON readings (file);
CREATE INDEX readings_being_recorded ON readings (id) WHERE recording;

-- The machine's marks, as compressed JSON. Scoring again replaces them.
CREATE TABLE hearings (
  reading INTEGER NOT NULL REFERENCES readings ON DELETE CASCADE,
  passage INTEGER NOT NULL,
  hearing BLOB NOT NULL,
  PRIMARY KEY (reading, passage)
);

-- The words that a person had in front of her, so that her marks can follow them into an edited passage.
CREATE TABLE word_lists (checksum TEXT PRIMARY KEY, words TEXT NOT NULL);

-- A person's decisions. The latest one that is not undone wins.
CREATE TABLE changes (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  reading INTEGER NOT NULL REFERENCES readings ON DELETE CASCADE,
  kind TEXT NOT NULL,
  value TEXT NOT NULL,
  word_list TEXT REFERENCES word_lists,
  word INTEGER,
  made TEXT NOT NULL,
  undone TEXT
);
CREATE INDEX changes_by_reading ON changes (reading);

CREATE TABLE scales (name TEXT PRIMARY KEY, low INTEGER NOT NULL, high INTEGER NOT NULL, description TEXT NOT NULL);
CREATE TABLE raters (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE);
CREATE TABLE ratings (
  reading INTEGER NOT NULL REFERENCES readings ON DELETE CASCADE,
  scale TEXT NOT NULL REFERENCES scales,
  rater INTEGER NOT NULL REFERENCES raters,
  value INTEGER NOT NULL,
  PRIMARY KEY (reading, scale, rater)
) WITHOUT ROWID;

-- Checksums of erased audio, and salted checksums of erased pupils' ids, names, schools and classes.
CREATE TABLE erased_audio (audio TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE erased_pupils (code TEXT NOT NULL, name TEXT NOT NULL, school TEXT NOT NULL, class_name TEXT NOT NULL);

-- The reports and caches that hold these pupils, for `erase`.
CREATE TABLE places (path TEXT PRIMARY KEY, kind TEXT NOT NULL);

-- The other tables follow from those above, and are written again with every change to a reading.
CREATE TABLE results (
  reading INTEGER PRIMARY KEY REFERENCES readings ON DELETE CASCADE,
  pupil INTEGER NOT NULL,
  passage INTEGER NOT NULL,
  round TEXT NOT NULL,
  date TEXT NOT NULL,
  grade TEXT NOT NULL,
  season TEXT NOT NULL,
  time_limit REAL NOT NULL,
  excluded INTEGER NOT NULL,
  waiting INTEGER NOT NULL,  -- 1 until the machine has heard it with this passage.
  wcpm REAL,
  wcpm_low REAL,
  wcpm_high REAL,
  percent_correct REAL,
  words_attempted INTEGER,
  words_correct INTEGER,
  seconds REAL,
  time_remaining REAL,
  stopped INTEGER NOT NULL,
  cut_short INTEGER NOT NULL,
  score REAL,  -- The first of `scores`.
  flagged INTEGER NOT NULL,  -- 1 if there is a reason to listen, and nobody has checked it.
  doubtful_words INTEGER NOT NULL,
  details TEXT NOT NULL,
  listen TEXT NOT NULL,
  problem TEXT NOT NULL,
  scores TEXT NOT NULL
);
CREATE INDEX results_by_round ON results (round, date, season);
CREATE INDEX results_by_pupil ON results (pupil);
CREATE INDEX results_waiting ON results (reading) WHERE waiting;

CREATE TABLE result_words (
  reading INTEGER PRIMARY KEY REFERENCES readings ON DELETE CASCADE,
  reached TEXT NOT NULL,
  missed TEXT NOT NULL
);

-- Each pair of a machine's figure and a person's for the same reading.
CREATE TABLE comparisons (
  reading INTEGER NOT NULL REFERENCES readings ON DELETE CASCADE,
  measure TEXT NOT NULL,
  source TEXT NOT NULL,
  machine REAL NOT NULL,
  person REAL NOT NULL,
  machine_low REAL NOT NULL,  -- The ends of the machine's scale. Both are 0 for WCPM and for levels.
  machine_high REAL NOT NULL,
  PRIMARY KEY (reading, measure, source)
) WITHOUT ROWID;
