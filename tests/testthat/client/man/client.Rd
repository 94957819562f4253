\name{center}
\alias{center}
\alias{summed}
\alias{pooled}
\alias{matrix_product}
\title{Collectives of a client package}
\description{Centers, sums, joins and multiplies the ranks' values.}
\usage{
center(x, comm = comm_world())
summed(x, root = -1L, comm = comm_world())
pooled(x, comm = comm_world())
matrix_product(x, comm = comm_world())
}
\arguments{
\item{x}{A numeric vector; for \code{matrix_product}, of 2 by 2 matrices.}
\item{root}{A rank, or -1 for all.}
\item{comm}{A communicator.}
}
\examples{summed(center(c(1, 2, 6)))}
