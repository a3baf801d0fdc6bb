"""Seeded cases with known answers, by which every entry of measures.csv is checked."""
