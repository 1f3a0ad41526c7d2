"""A stand-in for the providers' APIs: a scripted agent, a cache, a meter and errors."""
