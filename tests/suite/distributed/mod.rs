//! The distributed LU, with a thread for each rank. ctest/scalapack runs it on MPI.

mod algorithm;
mod layout;
mod overlap;
mod routines;
mod threads;
