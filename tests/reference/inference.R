# Writes inference.json, R's answers for tests/inference/test_inference_against_r.py:
#   Rscript tests/reference/inference.R

source("tests/reference/common.R")
suppressPackageStartupMessages(library(emmeans))
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)

# Cases ------------------------------------------------------------------------------------------

# `means` and `by` name predictors for emmeans, and `clusters` two columns.
case <- function(model, means = NULL, by = NULL, clusters = c("w", "copies")) {
  list(model = model, means = means, by = by, clusters = clusters)
}
with_zeros <- function(family, count, formula, ...) {
  case(model("bioChemists", formula, family, count = count, ...), "fem")
}

cases <- list(
  gaussian = case(model("mtcars", "mpg ~ factor(cyl) + poly(wt, 2) + am", "gaussian", "identity",
                        weights = "w"), "cyl"),
  poisson = case(model("warpbreaks", "breaks ~ wool * tension", "poisson", "log"),
                 "tension", "wool"),
  offset = case(model("Insurance", "Claims ~ factor(District) + Age + offset(log(Holders))",
                      "poisson", "log"), "Age"),
  frequencies = case(model("quine", "Days ~ Eth + Age * Sex", "quasipoisson", "log",
                           freq_weights = "copies"), "Age"),
  dropped = case(model("airquality", "Ozone ~ Solar.R + log(Wind) + factor(Month)", "gamma",
                       "inverse", weights = "w_or_zero"), "Month", clusters = c("Day", "Month")),
  binary = case(model("birthwt", "low ~ age * smoke + factor(race) + lwt", "binomial", "probit"),
                "race"),
  trials = case(model("snails", "cbind(Deaths, N - Deaths) ~ Species + Exposure + Temp",
                      "binomial", "logit"), "Species"),
  aliased = case(model("cats", "Hwt ~ Bwt + I(2 * Bwt) + Sex", "inverse_gaussian", "log"), "Sex"),
  tweedie = case(model("bioChemists", "art ~ fem + ment", "tweedie", "log", power = 1.3), "fem"),
  theta = case(model("quine", "Days ~ Eth + Age", "negative_binomial", "log"), "Age"),
  beta = case(model("ReadingSkills", "accuracy ~ dyslexia + iq | dyslexia", "beta", "logit"),
              "dyslexia"),
  zip = with_zeros("zero_inflated", "poisson", "art ~ fem + mar + ment | ment + fem"),
  zinb = with_zeros("zero_inflated", "negative_binomial", "art ~ fem + ment | ment"),
  hurdle = with_zeros("hurdle", "poisson", "art ~ fem + ment | mar + ment", weights = "copies"),
  hurdle_nb = with_zeros("hurdle", "negative_binomial", "art ~ fem + ment | ment"),
  multinomial = case(model("Womenlf", "partic ~ hincome + children", "multinomial"), "children")
)

# Fitting ----------------------------------------------------------------------------------------

# pscl's covariance comes from coarse differences, so differentiate its probabilities again.
# Its sandwich leaves out theta, so `whole` has the scores and covariance of every parameter.
refined <- function(fit) {
  in_count <- seq_along(fit$coefficients$count)
  in_both <- seq_along(coef(fit))
  logliks <- function(parameters) {
    fit$coefficients$count[] <- parameters[in_count]
    fit$coefficients$zero[] <- parameters[in_both][-in_count]
    if (!is.null(fit$theta)) fit$theta[] <- exp(parameters[-in_both])
    chances <- predict(fit, type = "prob")[cbind(seq_along(fit$y), fit$y + 1)]
    log(chances) * if (is.null(fit$weights)) 1 else fit$weights
  }
  estimate <- c(coef(fit), if (!is.null(fit$theta)) log(fit$theta))
  cov <- solve(-numDeriv::hessian(function(parameters) sum(logliks(parameters)), estimate))
  fit$vcov[] <- cov[in_both, in_both]
  if (!is.null(fit$theta)) {
    fit$whole <- structure(list(scores = numDeriv::jacobian(logliks, estimate), cov = cov),
                           class = "whole")
  }
  fit
}

registerS3method("estfun", "whole", function(x, ...) x$scores, asNamespace("sandwich"))
registerS3method("bread", "whole", function(x, ...) x$cov * nrow(x$scores), asNamespace("sandwich"))

fit_any <- function(model) {
  dist <- if (identical(model$count, "poisson")) "poisson" else "negbin"
  switch(model$family,
    negative_binomial = call_fitter(MASS::glm.nb, model, epsilon = 1e-13, maxit = 200),
    beta = call_fitter(betareg::betareg, model, fstol = 1e-12),
    zero_inflated = refined(call_fitter(pscl::zeroinfl, model, dist = dist, reltol = 1e-16)),
    hurdle = refined(call_fitter(pscl::hurdle, model, dist = dist, reltol = 1e-16)),
    multinomial = call_fitter(nnet::multinom, model, trace = FALSE, reltol = 1e-16, Hess = TRUE),
    converged_fit(model)
  )
}

columns <- function(table, ...) lapply(list(...), function(name) json_array(table[[name]]))
errors <- function(cov) json_array(suppressWarnings(sqrt(diag(cov))))

# Some rows, each once; `row` is the position in the Python frame.
by_row <- function(fit, model, ...) {
  rows <- r_rows(model)[rownames(model.frame(fit)), "row"]
  chosen <- which(!duplicated(rows))
  chosen <- chosen[round(seq(1, length(chosen), length.out = 12))]
  lapply(list(row = rows, ...), function(values) json_array(values[chosen]))
}

sandwiches <- function(fit, case, kinds) {
  used <- r_rows(case$model)[rownames(model.frame(fit)), case$clusters]
  size <- length(coef(fit))
  kept <- function(cov) errors(if (is.null(fit$whole)) cov else cov[1:size, 1:size])
  whole <- if (is.null(fit$whole)) fit else fit$whole
  c(lapply(kinds, function(kind) kept(kind(whole))), list(
    one_way = kept(sandwich::vcovCL(whole, cluster = used[1])),
    one_way_HC1 = kept(sandwich::vcovCL(whole, cluster = used[1], type = "HC1")),
    two_way = kept(sandwich::vcovCL(whole, cluster = used))
  ))
}

marginal <- function(fit, case, ...) {
  grid <- emmeans(fit, case$means, by = case$by, ...)
  if (case$model$family == "tweedie") grid <- update(grid, tran = "log")
  means <- summary(grid, type = "response")
  at <- which(names(means) == "SE")
  pairs <- function(method, adjust) {
    table <- summary(contrast(grid, method), adjust = adjust, infer = TRUE)
    at <- which(names(table) == "SE")
    columns(table, estimate = "estimate", std_error = "SE", pvalue = "p.value", lower = at + 2)
  }
  list(
    means = columns(means, fit = at - 1, se = at, lower = at + 2, upper = at + 3),
    contrasts = list(
      `pairwise tukey` = pairs("pairwise", "tukey"), `pairwise holm` = pairs("pairwise", "holm"),
      `pairwise fdr` = pairs("pairwise", "fdr"), `reference sidak` = pairs("trt.vs.ctrl", "sidak"),
      `consecutive bonferroni` = pairs("consec", "bonferroni")
    )
  )
}

# The ends at which `loss(j, value)`, the loss in deviance with one coefficient held, is cutoff^2.
profile_ends <- function(fit, loss, cutoff) {
  ends <- sapply(names(coef(fit)), function(j) {
    if (is.na(coef(fit)[j])) return(c(NA, NA))
    reach <- cutoff * sqrt(summary(fit)$cov.unscaled[j, j])
    sapply(c(-1, 1), function(side) {
      excess <- function(u) loss(j, coef(fit)[j] + side * u * reach) - cutoff^2
      coef(fit)[j] + side * reach * uniroot(excess, c(0.6, 1.5), tol = 1e-11)$root
    })
  })
  list(lower = json_array(ends[1, ]), upper = json_array(ends[2, ]))
}

record_glm <- function(fit, case) {
  model <- case$model
  has_theta <- inherits(fit, "negbin")
  has_dispersion <- !model$family %in% c("poisson", "binomial", "negative_binomial")
  dispersion <- summary(fit)$dispersion
  test <- if (has_dispersion) "F" else "Chisq"
  df <- if (has_dispersion) fit$df.residual else Inf
  x <- model.matrix(fit)[, !is.na(coef(fit))]
  offset <- if (is.null(fit$offset)) 0 else fit$offset
  loss <- function(j, value) {
    others <- x[, colnames(x) != j]
    held <- offset + value * x[, j]
    if (has_theta) {
      smaller <- MASS::glm.nb(fit$y ~ 0 + others + offset(held), epsilon = 1e-12, maxit = 200)
      return(2 * c(logLik(fit) - logLik(smaller)))
    }
    start <- coef(fit)[colnames(x)] + vcov(fit)[colnames(x), j] / vcov(fit)[j, j] *
      (value - coef(fit)[j])
    glm.fit(others, fit$y, fit$prior.weights, start[colnames(others)], offset = held,
            family = fit$family, control = list(epsilon = 1e-14, maxit = 200))$deviance -
      deviance(fit)
  }
  kinds <- sapply(c("HC0", "HC1", "HC2", "HC3"), function(type) {
    function(fit) sandwich::vcovHC(fit, type = type)
  })
  band <- predict(fit, read_data(paste0(model$data, "-new"))[-1, ], type = "response", se.fit = TRUE)
  last <- tail(colnames(x), 2)
  hypothesis <- rbind(colnames(x) == last[1], (colnames(x) == last[2]) - 2 * (seq_len(ncol(x)) == 1))
  wald <- car::linearHypothesis(fit, hypothesis, c(0.1, -1), test = test, singular.ok = TRUE)
  if (!has_theta) sequential <- anova(fit, test = test)
  c(marginal(fit, case, df = df), Filter(Negate(is.null), list(
    rows = by_row(fit, model, response = resid(fit, "response"), pearson = resid(fit, "pearson"),
                  deviance = resid(fit), working = resid(fit, "working"),
                  standardized = rstandard(fit), leverage = hatvalues(fit),
                  cooks_distance = cooks.distance(fit)),
    sandwiches = sandwiches(fit, case, kinds),
    band = columns(band, fit = "fit", se = "se.fit"),
    profile = profile_ends(fit, loss, qt(0.975, df) * sqrt(dispersion)),
    wald = list(matrix = hypothesis, statistic = wald[2, test], pvalue = wald[2, ncol(wald)]),
    vif = if (!anyNA(coef(fit))) json_array(as.matrix(suppressMessages(car::vif(fit)))[, 1]),
    anova = if (!has_theta) {
      columns(sequential, df = "Df", deviance = "Resid. Dev", pvalue = ncol(sequential))
    },
    drop1 = if (has_theta) {
      columns(drop1(fit), df = "Df")
    } else {
      columns(drop1(fit), df = "Df", deviance = "Deviance")
    }
  )))
}

record_joint <- function(fit, case) {
  model <- case$model
  if (model$family == "multinomial") {
    case[c("by", "means")] <- list("partic", case$means)
    return(marginal(fit, case, df = Inf))
  }
  rows <- if (model$family == "beta") {
    by_row(fit, model, response = resid(fit, "response"), pearson = resid(fit, "pearson"),
           deviance = resid(fit, "deviance"), standardized = resid(fit, "sweighted2"),
           quantile = resid(fit, "quantile"), leverage = hatvalues(fit),
           cooks_distance = cooks.distance(fit))
  } else {
    # pscl's own response residuals carry the root of the weights.
    by_row(fit, model, response = fit$y - fitted(fit), pearson = resid(fit, "pearson"))
  }
  c(marginal(fit, case, df = Inf),
    list(rows = rows, sandwiches = sandwiches(fit, case, list(HC0 = sandwich::sandwich))))
}

records <- lapply(cases, function(case) {
  fit <- fit_any(case$model)
  setup <- list(model = case$model, term = case$means, by = json_array(as.character(case$by)),
                clusters = case$clusters)
  c(setup, if (inherits(fit, "glm")) record_glm(fit, case) else record_joint(fit, case))
})

packages <- c("sandwich", "car", "emmeans", "pscl", "betareg", "nnet", "MASS")
versions <- paste(packages, sapply(packages, function(name) format(packageVersion(name))))
write_cases("tests/reference/inference.json",
            paste(c(R.version.string, versions), collapse = ", "), cases = records)
