"""From messages to stored revisions and outcomes, behind every entrance."""
