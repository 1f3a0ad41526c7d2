"""`warp demo`: a small plan lands in a throwaway repository, through the real runner."""
