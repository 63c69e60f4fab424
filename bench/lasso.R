# glmnet's side of lasso.py, with its default tolerance and its built-in family.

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

invisible(glmnet(cbind(1:40, sin(1:40)), rep(0:1, 20), family = arguments[2]))  # loads its code
start <- Sys.time()
fit <- glmnet(x, y, family = arguments[2], lambda = alphas)
writeBin(as.numeric(Sys.time() - start, units = "secs"), "seconds")
writeBin(as.vector(as.matrix(coef(fit))), "params")
