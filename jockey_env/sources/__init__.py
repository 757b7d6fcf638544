"""What writes archives: tables, JRDB files, saved pages and the built-in world."""
