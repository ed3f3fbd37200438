"""Running trained models on images, videos and cameras. With exported models, none of it imports torch."""
