# Writes paths.json, glmnet's answers for tests/penalised/test_paths_against_r.py:
#   Rscript tests/reference/paths.R

library(glmnet)
source("tests/reference/common.R")
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-14, mxitnr = 1000, pmin = 1e-15)

# `options` are further arguments of gf.glm_path. `folds` deals the rows out in turn.
path <- function(..., options = NULL, folds = NULL) {
  Filter(Negate(is.null), list(model = model(...), options = options, folds = folds))
}
cars <- "mpg ~ wt + hp + disp + qsec + drat + factor(cyl)"
births <- "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui"
papers <- "art ~ fem + mar + kid5 + phd + ment"
ozone <- "Temp ~ Wind + Day + factor(Month)"
votes <- "partic ~ hincome + children + region"

cases <- list(
  "gaussian" = path("mtcars", cars, "gaussian", "identity", folds = 4),
  "gaussian-ridge" = path("mtcars", cars, "gaussian", "identity", options = list(l1_ratio = 0)),
  "gaussian-net-weights" = path("mtcars", cars, "gaussian", "identity", weights = "w", folds = 5,
                                options = list(l1_ratio = 0.4)),
  "gaussian-raw" = path("mtcars", cars, "gaussian", "identity",
                        options = list(l1_ratio = 0.7, standardize = FALSE)),
  "gaussian-factors" = path("mtcars", cars, "gaussian", "identity",
                            options = list(l1_ratio = 0.5, penalty_factor = c(0, 2, 1, 3, 1, 1, 0.5))),
  "gaussian-no-intercept" = path("mtcars", "mpg ~ 0 + wt + hp + qsec", "gaussian", "identity"),
  "gaussian-log" = path("mtcars", cars, "gaussian", "log"),
  "logit" = path("birthwt", births, "binomial", "logit", weights = "w", folds = 5),
  "probit" = path("birthwt", births, "binomial", "probit", options = list(l1_ratio = 0.5)),
  "cloglog" = path("birthwt", births, "binomial", "cloglog"),
  "cauchit" = path("birthwt", births, "binomial", "cauchit", options = list(l1_ratio = 0.2)),
  "poisson-offset" = path("bioChemists", papers, "poisson", "log", offset = "log_phd", folds = 3),
  "poisson-sqrt" = path("bioChemists", papers, "poisson", "sqrt"),
  "poisson-identity" = path("warpbreaks", "breaks ~ wool * tension", "poisson", "identity"),
  "gamma-log" = path("airquality", ozone, "gamma", "log", options = list(l1_ratio = 0.5)),
  "gamma-inverse" = path("mtcars", cars, "gamma", "inverse"),
  "inverse-gaussian" = path("mtcars", cars, "inverse_gaussian", "log"),
  "negative-binomial" = path("bioChemists", papers, "negative_binomial", "log", theta = 2),
  "tweedie" = path("bioChemists", papers, "tweedie", "log", power = 1.5),
  "multinomial" = path("Womenlf", "partic ~ hincome + children", "multinomial", folds = 4),
  "multinomial-net" = path("Womenlf", votes, "multinomial", weights = "w",
                           options = list(l1_ratio = 0.5, penalty_factor = c(0, 1, 1, 2, 1, 1))),
  "multinomial-four" = path("Titanic", "Class ~ Sex + Survived", "multinomial", weights = "Freq")
)

record_path <- function(case) {
  model <- case$model
  options <- case$options
  data <- r_rows(model)
  frame <- model.frame(as.formula(model$formula), data)
  x <- model.matrix(terms(frame), frame)
  intercept <- colnames(x)[1] == "(Intercept)"
  if (intercept) x <- x[, -1]
  multinomial <- model$family == "multinomial"
  arguments <- list(
    x, model.response(frame), family = if (multinomial) "multinomial" else r_family(model),
    weights = if (is.null(model[["weights"]])) rep(1, nrow(x)) else data[[model[["weights"]]]],
    offset = if (!is.null(model$offset)) data[[model$offset]],
    alpha = options$l1_ratio %||% 1, standardize = options$standardize %||% TRUE,
    penalty.factor = options$penalty_factor %||% rep(1, ncol(x)), intercept = intercept,
    control = list(thresh = 1e-22, maxit = 1e8)
  )
  # glmnet's own path gives its alphas; it may stop short, so they are continued at its spacing.
  own <- do.call(glmnet, arguments)$lambda
  steps <- c(3, 10, 20, 35, 50, 75, 99)
  arguments$lambda <- own[2] * (own[3] / own[2])^(steps - 1)
  fit <- do.call(glmnet, arguments)
  params <- if (multinomial) do.call(rbind, coef(fit)) else coef(fit)
  result <- list(steps = steps, alphas = arguments$lambda,
                 params = unname(t(as.matrix(if (intercept) params else params[-1, ]))),
                 deviance_explained = fit$dev.ratio, n_nonzero = fit$df)
  if (!is.null(case$folds)) {
    arguments$foldid <- data$row %% case$folds + 1
    cv <- do.call(cv.glmnet, c(arguments, type.measure = "deviance"))
    result <- c(result, list(cv_deviance = unname(cv$cvm), cv_std_error = unname(cv$cvsd),
                             best_alpha = cv$lambda.min, alpha_1se = cv$lambda.1se))
  }
  c(case, result)
}

write_cases("tests/reference/paths.json",
            paste0(R.version.string, ", glmnet ", packageVersion("glmnet")),
            paths = lapply(cases, record_path))
