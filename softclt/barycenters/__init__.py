"""Averages of time series under DTW and soft-DTW."""

from softclt.barycenters.averaging import dba
from softclt.barycenters.descent import dtw_barycenter, soft_dtw_barycenter
from softclt.barycenters.start import medoid

__all__ = ["dba", "dtw_barycenter", "medoid", "soft_dtw_barycenter"]
