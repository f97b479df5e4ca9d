"""Images, labelled datasets, and the generated scenes of the demo."""
