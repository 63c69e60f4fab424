# Writes models.json, R's answers for tests/fitting/test_models_against_r.py:
#   Rscript tests/reference/models.R

source("tests/reference/common.R")
suppressPackageStartupMessages(library(mgcv))  # tw() finds its helpers only when attached

# Cases ------------------------------------------------------------------------------------------

nb <- function(data, formula, link = "log", ...) {
  model(data, formula, "negative_binomial", link, ...)
}
beta <- function(data, formula, link = "logit", ...) model(data, formula, "beta", link, ...)
multinomial <- function(data, formula, ...) model(data, formula, "multinomial", ...)
tweedie <- function(data, formula, ...) model(data, formula, "tweedie", "log", ...)

articles <- "art ~ fem + mar + kid5 + ment"
affairs <- "affairs ~ age + yearsmarried + religiousness + rating"

models <- list(
  "nb-factors" = nb("quine", "Days ~ Sex / Age + Eth * Lrn"),
  "nb-large" = nb("NMES1988", "visits ~ health + chronic + school + insurance"),
  "nb-small-theta" = nb("Affairs", affairs),
  "nb-offset" = nb("ships", "incidents ~ year + offset(log(service))"),
  "nb-offset-argument" = nb("bioChemists", articles, offset = "log_phd"),
  "nb-weights" = nb("quine", "Days ~ Eth + Age", weights = "w"),
  "nb-zero-weights" = nb("quine", "Days ~ Eth + Age", weights = "w_or_zero"),
  "nb-freq-weights" = nb("quine", "Days ~ Eth + Age", freq_weights = "copies"),
  "nb-missing" = nb("airquality", "Ozone ~ Solar.R + Wind + Temp"),
  "nb-no-intercept" = nb("quine", "Days ~ 0 + Age + Eth"),
  "nb-fixed-offset-weights" = nb("ships", "incidents ~ type + offset(log(service))", theta = 4,
                                 weights = "w"),

  "beta-factor" = beta("GasolineYield", "yield ~ factor(batch) + temp"),
  "beta-interaction" = beta("ReadingSkills", "accuracy ~ dyslexia * iq | dyslexia + iq"),
  "beta-weights" = beta("FoodExpenditure", "share ~ income + persons | persons", weights = "w"),
  "beta-freq-weights" = beta("FoodExpenditure", "share ~ income", freq_weights = "copies"),
  "beta-offset" = beta("FoodExpenditure", "share ~ income + offset(log(persons) / 4)"),
  "beta-offset-precision" = beta("FoodExpenditure",
                                 "share ~ income | persons + offset(log(income))"),

  "multinomial-text" = multinomial("Womenlf", "partic ~ hincome + children"),
  "multinomial-reference" = multinomial("Womenlf", "partic ~ hincome * children",
                                        reference = "not.work"),
  "multinomial-integer" = multinomial("Affairs", "rating ~ age + children + education"),
  "multinomial-integer-reference" = multinomial("birthwt", "race ~ age + lwt", reference = 3),
  "multinomial-weights" = multinomial("housing", "Sat ~ Infl + Type + Cont", weights = "Freq"),
  "multinomial-freq-weights" = multinomial("housing", "Sat ~ Infl + Cont", freq_weights = "Freq"),
  "multinomial-missing" = multinomial("Chile", "vote ~ sex + age + statusquo"),

  "tweedie-low-power" = tweedie("bioChemists", articles, power = 1.1),
  "tweedie-high-power" = tweedie("NMES1988", "visits ~ health + chronic + age", power = 1.9),
  "tweedie-positive" = tweedie("airquality", "Ozone ~ Solar.R + Wind + Temp", power = 1.7),
  "tweedie-estimated-factors" = tweedie("quine", "Days ~ Eth + Age + Lrn")
)

for (link in c("log", "sqrt", "identity")) {
  models[[paste0("nb-", link)]] <- nb("bioChemists", "art ~ fem + kid5 + ment", link)
  models[[paste0("nb-fixed-", link)]] <- nb("quine", "Days ~ Eth + Age", link, theta = 1.5)
}

for (link in c("logit", "probit", "cloglog")) {
  models[[paste0("beta-", link)]] <- beta("FoodExpenditure", "share ~ income + persons", link)
  models[[paste0("beta-bar-", link)]] <- beta("GasolineYield", "yield ~ pressure + temp | temp",
                                              link)
}

for (power in list(1.5, NULL)) {
  prefix <- if (is.null(power)) "tweedie-estimated" else "tweedie-fixed"
  models[paste0(prefix, c("", "-weights", "-offset"))] <- list(
    tweedie("Affairs", affairs, power = power),
    tweedie("Affairs", affairs, power = power, weights = "w"),
    tweedie("Affairs", "affairs ~ age + rating + offset(log(yearsmarried))", power = power)
  )
}

for (family in c("zero_inflated", "hurdle")) for (count in c("poisson", "negative_binomial")) {
  variant <- function(data, formula, ...) model(data, formula, family, count = count, ...)
  variants <- list(
    "no-bar" = variant("Affairs", affairs),
    "bar" = variant("NMES1988", "visits ~ health + chronic + school | chronic + insurance"),
    "constant-zero" = variant("quine", "Days ~ Eth + Age | 1"),
    "offset-count" = variant("bioChemists", "art ~ fem + ment + offset(log(phd)) | ment"),
    "offset-zero" = variant("bioChemists", "art ~ fem + kid5 + ment | ment + offset(log(phd))"),
    "offset-argument" = variant("bioChemists", "art ~ fem + ment | ment", offset = "log_phd"),
    "offset-no-bar" = variant("Affairs", "affairs ~ rating + offset(log(age))"),
    "weights" = variant("Affairs", "affairs ~ yearsmarried + rating | rating", weights = "w"),
    "freq-weights" = variant("Affairs", "affairs ~ age | rating", freq_weights = "copies")
  )
  models[paste(family, count, names(variants), sep = "-")] <- variants
}

# The larger model is the smaller one with these changes.
pair <- function(small, ...) list(small, modifyList(small, list(...)))
zero_inflated <- function(formula, count) model("Affairs", formula, "zero_inflated", count = count)
hurdle <- function(formula, count) model("Affairs", formula, "hurdle", count = count)

comparisons <- list(
  "nb" = pair(nb("quine", "Days ~ Eth"), formula = "Days ~ Eth + Age"),
  "nb-fixed" = pair(nb("quine", "Days ~ Eth", theta = 1.5), formula = "Days ~ Eth + Age"),
  "zero-inflated" = pair(zero_inflated("affairs ~ age | 1", "poisson"),
                         formula = "affairs ~ age + rating | rating"),
  "zero-inflated-nb" = pair(zero_inflated("affairs ~ age | rating", "negative_binomial"),
                            formula = "affairs ~ age + yearsmarried | rating"),
  "hurdle" = pair(hurdle("affairs ~ age | rating", "poisson"),
                  formula = "affairs ~ age | rating + religiousness"),
  "hurdle-nb" = pair(hurdle("affairs ~ age", "negative_binomial"), formula = affairs),
  "beta-mean" = pair(beta("FoodExpenditure", "share ~ income"),
                     formula = "share ~ income + persons"),
  "beta-precision" = pair(beta("FoodExpenditure", "share ~ income + persons"),
                          formula = "share ~ income + persons | persons"),
  "multinomial" = pair(multinomial("Womenlf", "partic ~ hincome"),
                       formula = "partic ~ hincome + children"),
  "tweedie-fixed" = pair(tweedie("Affairs", "affairs ~ rating", power = 1.5), formula = affairs),
  "tweedie-estimated" = pair(tweedie("Affairs", "affairs ~ rating"), formula = affairs),
  "poisson-nb" = pair(model("warpbreaks", "breaks ~ wool * tension", "poisson", "log"),
                      family = "negative_binomial"),
  "poisson-nb-terms" = pair(model("warpbreaks", "breaks ~ wool", "poisson", "log"),
                            family = "negative_binomial", formula = "breaks ~ wool + tension"),
  "zip-zinb" = pair(zero_inflated("affairs ~ age | rating", "poisson"),
                    count = "negative_binomial"),
  "zip-zinb-terms" = pair(zero_inflated("affairs ~ age | rating", "poisson"),
                          count = "negative_binomial", formula = affairs),
  "hurdle-poisson-nb" = pair(hurdle("affairs ~ age | rating", "poisson"),
                             count = "negative_binomial")
)

# Fitting ----------------------------------------------------------------------------------------

# Ties a polished number to the package's own, so that both are known to fit the same model.
check_close <- function(polished, own, tolerance) {
  stopifnot(length(polished) == length(own), max(abs(polished / own - 1)) < tolerance)
}

# Newton's method from a package's estimate. Derivatives are taken along axes one standard error
# long, where the curvature is near 1 and extrapolation from wide steps loses few digits.
polish <- function(loglik, estimate, cov) {
  for (attempt in 1:10) {
    axes <- t(chol(cov))
    along <- function(u) loglik(estimate + drop(axes %*% u))
    steps <- list(eps = 0.4, r = 4)
    score <- numDeriv::grad(along, 0 * estimate, method.args = steps)
    inverse <- solve(-numDeriv::hessian(along, 0 * estimate, method.args = steps))
    estimate <- estimate + drop(axes %*% inverse %*% score)
    cov <- axes %*% inverse %*% t(axes)
    if (max(abs(score)) < 1e-9) {
      return(list(estimate = estimate, std_errors = sqrt(diag(cov)), loglik = loglik(estimate)))
    }
  }
  stop("no convergence")
}

new_rows <- function(model) read_data(paste0(model$data, "-new"))
counts <- c(0, 1, 2, 7)

# The right-hand sides before and after the bar.
sides <- function(model) strsplit(sub(".*~", "", model$formula), "|", fixed = TRUE)[[1]]

side_labels <- function(side, model) glmfast_labels(lm(paste("row ~", side), r_rows(model)))

# `labels` holds the terms of each part; `n_params` counts theta and the like as well.
record <- function(model, labels, params, std_errors, loglik, n_params, nobs, scalars, ...,
                   parts = names(labels), test_df = Inf) {
  z <- params / std_errors
  by_term <- list(params = params, std_errors = std_errors, statistics = z)
  # A p-value has z^2 times the relative error of z, too much for a numerical Hessian far out.
  if (max(abs(z)) < 10) by_term$pvalues <- 2 * pt(-abs(z), test_df)
  list(
    model = model,
    parts = if (is.null(parts)) list() else json_array(rep(parts, lengths(labels))),
    labels = json_array(unlist(labels)),
    by_term = lapply(by_term, json_array),
    n_params = n_params,
    scalars = c(scalars, list(loglik = loglik, aic = 2 * (n_params - loglik),
                              bic = log(nobs) * n_params - 2 * loglik, nobs = nobs)),
    ...
  )
}

record_glm <- function(model, fit, loglik, n_extra, scalars = NULL, dispersion = 1, ...) {
  fit_summary <- summary(fit, dispersion = dispersion)
  scalars <- c(scalars, list(
    deviance = deviance(fit), null_deviance = fit$null.deviance, df_resid = fit$df.residual,
    df_null = fit$df.null, dispersion = fit_summary$dispersion
  ))
  record(model, list(glmfast_labels(fit)), coef(fit), coef(fit_summary)[, 2], loglik,
         fit$rank + n_extra, nobs(fit), scalars,
         test_df = if (is.null(dispersion)) fit$df.residual else Inf,
         mean = json_array(predict(fit, new_rows(model), type = "response")), ...)
}

record_poisson <- function(model) {
  fit <- converged_fit(model)
  record_glm(model, fit, c(logLik(fit)), 0)
}

record_negative_binomial <- function(model) {
  theta <- model$theta
  estimated <- is.null(theta)
  if (estimated) {
    own <- call_fitter(MASS::glm.nb, model, link = model$link, control = glm.control(1e-10, 200))
    theta <- own$theta
  }
  repeat {
    fit <- converged_fit(modifyList(model, list(theta = c(theta))))
    if (!estimated) break
    previous <- theta
    theta <- MASS::theta.ml(fit$y, fitted(fit), weights = fit$prior.weights, limit = 100,
                            eps = 1e-11)
    if (abs(theta / previous - 1) < 1e-11) break
  }
  loglik <- -(fit$aic / 2 - fit$rank)
  scalars <- list(theta = c(theta))
  if (estimated) {
    scalars$theta_se <- attr(theta, "SE")
    check_close(c(theta, fit$aic + 2, fit$null.deviance),
                c(own$theta, own$aic, own$null.deviance), 1e-6)
    check_close(scalars$theta_se, own$SE.theta, 1e-3)  # glm.nb's belongs to the step before
  }
  mu <- predict(fit, new_rows(model), type = "response")
  record_glm(model, fit, loglik, estimated, scalars, values = counts,
             probabilities = unname(outer(mu, counts, \(mu, y) dnbinom(y, c(theta), mu = mu))))
}

record_tweedie <- function(model) {
  if (!is.null(model$power)) {
    fit <- converged_fit(model)
    aic <- Tweedie(model$power)$aic(fit$y, 1, fitted(fit), fit$prior.weights, deviance(fit))
    return(record_glm(model, fit, 1 - aic / 2, 1, list(power = model$power), dispersion = NULL))
  }
  own <- call_fitter(gam, model, family = tw(), method = "ML")
  shape <- c(own$family$getTheta(TRUE), log(own$scale))  # the power and log dispersion
  repeat {
    power <- shape[1]
    fit <- converged_fit(modifyList(model, list(power = power)))
    best <- polish(function(shape) {
      sum(fit$prior.weights * ldTweedie(fit$y, fitted(fit), shape[1], exp(shape[2]))[, 1])
    }, shape, diag(1e-4, 2))
    shape <- best$estimate
    if (abs(shape[1] - power) < 1e-10) break
  }
  check_close(c(power, best$loglik), c(own$family$getTheta(TRUE), -own$gcv.ubre), 1e-4)
  record_glm(model, fit, best$loglik, 2, list(power = power), dispersion = NULL)
}

record_two_part <- function(model) {
  terms <- sides(model)
  # Without a bar pscl gives an offset to both parts, and glmfast to the count part alone.
  if (length(terms) == 1) terms[2] <- sub("\\+ offset\\(.*", "", terms)
  formula <- paste(sub("~.*", "~", model$formula), terms[1], "|", terms[2])
  is_hurdle <- model$family == "hurdle"
  has_theta <- model$count == "negative_binomial"
  # The warnings are about non-integer weights in the binomial fit that gives pscl its start.
  call_pscl <- function(...) {
    suppressWarnings(call_fitter(
      if (is_hurdle) pscl::hurdle else pscl::zeroinfl, modifyList(model, list(formula = formula)),
      dist = if (has_theta) "negbin" else "poisson", reltol = 1e-15, x = TRUE, ...
    ))
  }
  fit <- call_pscl()
  part <- rep(c("count", "zero", "theta"), c(lengths(fit$coefficients), has_theta))
  eta <- function(values, name) {
    drop(fit$x[[name]] %*% values[part == name]) + (fit$offset[[name]] %||% 0)
  }
  loglik <- function(values) {
    mu <- exp(eta(values, "count"))
    zero <- plogis(eta(values, "zero"))
    density <- function(y) {
      if (has_theta) dnbinom(y, exp(values[part == "theta"]), mu = mu) else dpois(y, mu)
    }
    probability <- if (is_hurdle) {
      ifelse(fit$y == 0, 1 - zero, zero * density(fit$y) / (1 - density(0)))
    } else {
      zero * (fit$y == 0) + (1 - zero) * density(fit$y)
    }
    sum((fit$weights %||% 1) * log(probability))
  }
  own_errors <- c(sqrt(diag(vcov(fit))), if (has_theta) fit$SE.logtheta)
  best <- polish(loglik, unname(c(coef(fit), if (has_theta) log(fit$theta))), diag(own_errors^2))
  if (!is_hurdle && has_theta && !is.null(model[["weights"]])) {
    # Here zeroinfl stops short of the maximum of its own likelihood, so start it there.
    start <- split(best$estimate, part)
    start$theta <- exp(start$theta)
    stopifnot(best$loglik > fit$loglik)
    fit <- call_pscl(start = start)
  } else {
    check_close(best$std_errors, own_errors, 1e-3)
  }
  check_close(best$loglik, fit$loglik, 1e-9)

  for (name in c("count", "zero")) fit$coefficients[[name]][] <- best$estimate[part == name]
  scalars <- list(deviance = -2 * best$loglik, df_resid = fit$df.residual)
  if (has_theta) {
    fit$theta[] <- scalars$theta <- exp(best$estimate[part == "theta"])
    scalars$theta_se <- scalars$theta * best$std_errors[part == "theta"]
  }
  predicted <- function(type, ...) predict(fit, new_rows(model), type = type, ...)
  probabilities <- unname(predicted("prob", at = 0:max(counts))[, counts + 1])
  # For a hurdle, pscl's type "zero" is a ratio of two probabilities and not P(y > 0).
  zero <- if (is_hurdle) 1 - probabilities[, 1] else predicted("zero")
  record(model, lapply(c(count = terms[1], zero = terms[2]), side_labels, model),
         best$estimate[part != "theta"], best$std_errors[part != "theta"], best$loglik,
         attr(logLik(fit), "df"), fit$n, scalars, mean = json_array(predicted("response")),
         by_part = list(count = json_array(predicted("count")), zero = json_array(zero)),
         values = counts, probabilities = probabilities)
}

record_beta <- function(model) {
  refit <- function(start) {
    call_fitter(betareg::betareg, model, link = model$link, link.phi = "log", start = start,
                fstol = 1e-11, fsmaxit = 2000)
  }
  first <- refit(NULL)
  fit <- refit(unname(coef(first)))
  stopifnot(fit$converged)
  check_close(c(coef(fit), diag(vcov(fit))), c(coef(first), diag(vcov(first))), 1e-8)
  terms <- c(sides(model), "1")
  predicted <- function(type) json_array(predict(fit, new_rows(model), type = type))
  for (type in c("response", "precision")) {
    check_close(predict(fit, r_rows(model), type = type), predict(fit, type = type), 1e-12)
  }
  record(model, lapply(c(mean = terms[1], precision = terms[2]), side_labels, model), coef(fit),
         sqrt(diag(vcov(fit))), fit$loglik, attr(logLik(fit), "df"), nobs(fit),
         list(deviance = -2 * fit$loglik, df_resid = fit$df.residual),
         mean = predicted("response"), by_part = list(precision = predicted("precision")))
}

record_multinomial <- function(model) {
  data <- r_rows(model)
  response <- all.vars(as.formula(model$formula))[1]
  data[[response]][data[[response]] == ""] <- NA
  classes <- sort(unique(as.vector(data[[response]])))
  classes <- c(model$reference, setdiff(classes, model$reference))
  data[[response]] <- factor(data[[response]], classes)
  data <- na.omit(data[c(all.vars(as.formula(model$formula)), model[["weights"]])])
  fit <- call_fitter(nnet::multinom, model, data = data, reltol = 1e-15, maxit = 5000,
                     trace = FALSE, Hess = TRUE)
  x <- model.matrix(as.formula(model$formula), data)
  observed <- cbind(seq_len(nrow(x)), data[[response]])
  best <- polish(function(values) {
    odds <- exp(cbind(0, x %*% matrix(values, ncol(x))))
    sum(fit$weights * log(odds[observed] / rowSums(odds)))
  }, c(t(coef(fit))), vcov(fit))
  check_close(-2 * best$loglik, deviance(fit), 1e-9)
  check_close(best$std_errors, sqrt(diag(vcov(fit))), 1e-4)

  # The network has an unused bias for each class, and zeros for the reference class.
  fit$wts <- c(rbind(0, cbind(0, matrix(best$estimate, ncol(x)))))
  labels <- rep(list(side_labels(sides(model), model)), length(classes) - 1)
  case <- record(model, labels, best$estimate, best$std_errors, best$loglik, fit$edf, nrow(x),
                 list(deviance = -2 * best$loglik, df_resid = nrow(x) - fit$edf),
                 parts = classes[-1], classes = classes,
                 probabilities = unname(predict(fit, new_rows(model), type = "probs")))
  # nnet's BIC counts the sum of the weights as the rows, as glmfast does for freq_weights only.
  if (!is.null(model[["weights"]])) case$scalars$bic <- NULL
  case
}

record_fit <- function(model) {
  switch(model$family, poisson = record_poisson, negative_binomial = record_negative_binomial,
         tweedie = record_tweedie, zero_inflated = , hurdle = record_two_part, beta = record_beta,
         multinomial = record_multinomial)(model)
}

record_comparison <- function(models) {
  if (!is.null(models[[1]]$power)) {
    table <- anova(converged_fit(models[[1]]), converged_fit(models[[2]]), test = "F")
    test <- list(df = table$Df[2], statistic = table$F[2], pvalue = table$`Pr(>F)`[2])
    return(list(models = models, test = test))
  }
  small <- record_fit(models[[1]])
  large <- record_fit(models[[2]])
  df <- large$n_params - small$n_params
  statistic <- 2 * (large$scalars$loglik - small$scalars$loglik)
  # A Poisson count is the edge of the negative binomial's range, which half of all samples reach.
  at_edge <- is.null(small$scalars[["theta"]]) && !is.null(large$scalars[["theta"]])
  pvalue <- mean(pchisq(statistic, c(df - at_edge, df), lower.tail = FALSE))
  list(models = models, test = list(df = df, statistic = statistic, pvalue = pvalue))
}

packages <- c("MASS", "pscl", "betareg", "nnet", "statmod", "mgcv", "numDeriv")
versions <- paste(packages, vapply(packages, \(name) format(packageVersion(name)), ""))
write_cases("tests/reference/models.json", toString(c(R.version.string, versions)),
            fits = lapply(models, record_fit), lrtests = lapply(comparisons, record_comparison))
