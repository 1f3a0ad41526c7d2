"""Scripted agents on a real, throwaway store, with time sped up and modelled costs."""
