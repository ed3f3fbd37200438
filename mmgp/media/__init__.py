"""Images, video in and out, clips and drawing."""
