-- Every past failure counts as foreign text, wherever it came from.
ALTER TABLE failures DROP COLUMN from_web;
