"""The order of the stages, for one photo and for collections."""
