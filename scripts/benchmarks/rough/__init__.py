"""The parts of rough_night.py: the project, its scripted agent, and the judge."""
