# Ranks that differ as shards from files do, beside the same calls on ranks that are alike.

odd <- c(30, 100003)

shard <- function(n, levels = letters[1:9]) {
  data.frame(
    a = runif(n),
    b = sample.int(n),
    f = factor(sample(levels, n, TRUE), levels),
    s = sample(month.name, n, TRUE)
  )
}

frames <- alist(
  alike = shard(n),
  levels = shard(n, letters[1:9 + rank]),
  integer = if (rank == 0L) replace(shard(n), "a", list(sample(n))) else shard(n),
  empty = shard(if (rank == 0L) 0 else n),
  `NULL` = if (rank > 0L) shard(n)
)

matrices <- alist(
  alike = matrix(runif(3 * n), n),
  integer = matrix(if (rank == 0L) sample(3 * n) else runif(3 * n), n),
  `NULL` = if (rank > 0L) matrix(runif(3 * n), n)
)

lists <- alist(
  alike = replicate(n, runif(3), FALSE),
  integer = replicate(n, if (rank == 0L) sample(3) else runif(3), FALSE),
  `NULL` = if (rank > 0L) replicate(n, runif(3), FALSE)
)

joined <- function(name, input, join) {
  cell(
    paste("allgather", name),
    odd,
    x <- .(input),
    allgather(x),
    do.call(.(join), gather_objects(x)),
    do.call(.(join), allgather(x))
  )
}

c(
  for_each(way = names(frames), function(way) joined(paste("frame,", way), frames[[way]], "rbind")),
  for_each(way = c("alike", "levels"), function(way) {
    joined(paste("factor,", way), call("$", frames[[way]], quote(f)), "c")
  }),
  for_each(way = names(matrices), function(way) {
    c(
      joined(paste("matrix,", way), matrices[[way]], "rbind"),
      cell(
        paste("allreduce matrix,", way),
        odd,
        x <- .(matrices[[way]]),
        allreduce(x),
        `dim<-`(typed_allreduce(if (is.null(x)) double(3 * n) else as.double(x), 3L * n), c(n, 3L))
      ),
      cell(
        paste("allreduce list,", way),
        c(30, 20000),
        x <- .(lists[[way]]),
        allreduce(x),
        peer = {
          flat <- if (is.null(x)) double(3 * n) else as.double(unlist(x))
          unname(split(typed_allreduce(flat, 3L * n), rep(seq_len(n), each = 3L)))
        }
      )
    )
  }),
  for_each(way = c("alike", "integer", "NULL"), function(way) {
    cell(
      paste("allgather_async frame,", way),
      odd,
      x <- .(frames[[way]]),
      await(allgather_async(x)),
      do.call(rbind, gather_objects(x))
    )
  })
)
