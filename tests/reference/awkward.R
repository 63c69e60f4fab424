# R's log-likelihood on each problem of tests/support/awkward_problems.py, or null where R fails.
# Run from the repository root; PYTHON names an interpreter that has pandas and SciPy.

suppressMessages(library(mgcv))
folder <- tempdir()
stopifnot(system2(Sys.getenv("PYTHON", "python"),
                  c("tests/support/awkward_problems.py", shQuote(folder))) == 0)

# Where theta runs off, R's own figure is rounding noise, so the density is summed anew at R's
# estimate. dnbinom loses digits beyond a theta of 1e7, where the Poisson density takes over.
log_count <- function(y, mu, theta) {
  if (is.null(theta) || theta > 1e7) dpois(y, mu, log = TRUE)
  else dnbinom(y, size = theta, mu = mu, log = TRUE)
}

inflated <- function(dist) function(formula, data) {
  fit <- pscl::zeroinfl(formula, data, dist = dist)
  zero <- predict(fit, type = "zero")
  count <- log1p(-zero) + log_count(data$y, predict(fit, type = "count"), fit$theta)
  sum(ifelse(data$y > 0, count, log(zero + exp(count))))
}

hurdle <- function(dist) function(formula, data) {
  fit <- pscl::hurdle(formula, data, dist = dist, x = TRUE)
  mu <- exp(drop(fit$x$count %*% fit$coefficients$count))
  gamma <- drop(fit$x$zero %*% fit$coefficients$zero)
  count <- log_count(data$y, mu, fit$theta) - log(-expm1(log_count(0, mu, fit$theta)))
  sum(ifelse(data$y > 0, count + plogis(gamma, log.p = TRUE), plogis(-gamma, log.p = TRUE)))
}

fitters <- list(
  negative_binomial = function(formula, data) {
    fit <- MASS::glm.nb(formula, data)
    sum(log_count(data$y, fitted(fit), fit$theta))
  },
  inflated_poisson = inflated("poisson"),
  inflated_negative_binomial = inflated("negbin"),
  hurdle_poisson = hurdle("poisson"),
  hurdle_negative_binomial = hurdle("negbin"),
  beta = function(formula, data) logLik(betareg::betareg(formula, data)),
  multinomial = function(formula, data) {
    logLik(nnet::multinom(formula, transform(data, y = factor(y)), trace = FALSE, maxit = 1000))
  },
  tweedie = function(formula, data) {
    fit <- gam(formula, tw(), data, method = "ML")
    sum(ldTweedie(data$y, fitted(fit), p = fit$family$getTheta(TRUE), phi = fit$reml.scale)[, 1])
  }
)

logliks <- sapply(names(fitters), simplify = FALSE, function(kind) {
  rows <- read.csv(file.path(folder, paste0(kind, ".csv")), stringsAsFactors = TRUE)
  unname(sapply(split(rows, rows$seed), function(data) {
    formula <- as.formula(as.character(data$formula[1]))
    tryCatch(as.numeric(suppressWarnings(fitters[[kind]](formula, data))),
             error = function(error) NA_real_)
  }))
})
jsonlite::write_json(logliks, "tests/reference/awkward.json", digits = I(12), na = "null",
                     pretty = TRUE)
