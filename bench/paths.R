# glmnet's side of paths.py, with its default tolerance and its built-in family.

suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
read_doubles <- function(name) readBin(name, "double", file.size(name) / 8)

shape <- read_doubles("shape")
x <- if (file.exists("rows")) {
  sparseMatrix(i = read_doubles("rows"), p = read_doubles("starts"), x = read_doubles("x"),
               dims = shape, index1 = FALSE)
} else {
  matrix(read_doubles("x"), shape[1])
}
y <- read_doubles("y")
alphas <- read_doubles("alphas")

seconds <- numeric()
for (turn in 0:as.integer(arguments[3])) {
  taken <- system.time(fit <- glmnet(x, y, family = arguments[2], lambda = alphas))[["elapsed"]]
  if (turn > 0 || taken > 10) seconds <- c(seconds, taken)
  if (taken > 10) break
}
writeBin(median(seconds), "seconds")
writeBin(as.vector(as.matrix(coef(fit))), "params")
