# Writes glm.json, R's answers for tests/fitting/test_against_r.py:  Rscript tests/reference/glm.R

library(splines)
source("tests/reference/common.R")

# Cases ------------------------------------------------------------------------------------------

binomial_links <- c("logit", "probit", "cloglog", "cauchit", "log", "identity")
poisson_links <- c("log", "identity", "sqrt")
claims <- "cbind(Claims, Holders - Claims) ~ Group + Age"

# For each family, a model whose maximum is interior under all of its links.
families <- list(
  gaussian = list("trees", "Volume ~ Girth + Height", c("identity", "log", "inverse")),
  binomial = list("Mroz", "lfp ~ wc + age + k618", binomial_links),
  quasibinomial = list("Insurance", claims, binomial_links),
  poisson = list("quakes", "stations ~ mag + depth", poisson_links),
  quasipoisson = list("quine", "Days ~ Eth + Sex + Age + Lrn", poisson_links),
  gamma = list("cats", "Hwt ~ Bwt + Sex", c("inverse", "log", "identity")),
  exponential = list("cancer", "time ~ age + factor(sex)", c("negative_inverse", "log", "identity")),
  inverse_gaussian = list("mtcars", "mpg ~ wt + hp",
                          c("inverse_squared", "inverse", "log", "identity"))
)

models <- list()
for (family in names(families)) {
  links <- families[[family]][[3]]
  variant <- function(link, ...) {
    model(families[[family]][[1]], families[[family]][[2]], family, link, ...)
  }
  for (link in links) models[[paste(family, link, sep = "-")]] <- variant(link)
  # R rounds weights times successes in the binomial log-likelihood, so those weights are whole.
  weights <- if (family == "binomial") "copies" else "w"
  models[[paste0(family, "-weights")]] <- variant(links[1], weights = weights)
  models[[paste0(family, "-freq-weights")]] <- variant(links[2], freq_weights = "copies")
}

models <- c(models, list(
  "response-0-1" = model("birthwt", "low ~ age + lwt + factor(race) + smoke", "binomial", "logit"),
  "response-boolean" = model("birthwt", "is_low ~ lwt + smoke", "binomial", "probit"),
  "response-factor" = model("TitanicSurvival", "survived ~ sex + passengerClass",
                            "binomial", "logit"),
  "response-cbind" = model("menarche", "cbind(Menarche, Total - Menarche) ~ Age",
                           "binomial", "logit"),
  "response-cbind-weights" = model("Insurance", claims, "binomial", "cloglog", weights = "w"),
  "response-cbind-freq-weights" = model("Insurance", claims, "binomial", "logit",
                                        freq_weights = "copies"),
  "response-proportion" = model("menarche", "share ~ Age", "binomial", "probit",
                                weights = "Total"),
  "response-proportion-quasi" = model("snails", "share ~ Species + Exposure + Rel.Hum + Temp",
                                      "quasibinomial", "logit", weights = "N"),

  "freq-weights-table" = model("Titanic", "Survived ~ Class + Sex + Age", "binomial", "logit",
                               freq_weights = "Freq"),
  "both-weights-gaussian" = model("trees", "Volume ~ Girth", "gaussian", "identity",
                                  weights = "w", freq_weights = "copies"),
  "both-weights-gamma" = model("cats", "Hwt ~ Bwt", "gamma", "log",
                               weights = "w", freq_weights = "copies"),
  "zero-weights-gaussian" = model("trees", "Volume ~ Girth", "gaussian", "identity",
                                  weights = "w_or_zero"),
  "zero-weights-poisson" = model("warpbreaks", "breaks ~ wool + tension", "poisson", "log",
                                 weights = "w_or_zero"),

  "offset-formula" = model("Insurance", "Claims ~ factor(District) + Age + offset(log(Holders))",
                           "poisson", "log"),
  "offset-argument" = model("Insurance", "Claims ~ Group + Age", "poisson", "log",
                            offset = "log_holders"),
  "offset-weights" = model("ships", "incidents ~ type + year + offset(log(service))",
                           "quasipoisson", "log", weights = "w"),
  "offset-binomial" = model("snails", "cbind(Deaths, N - Deaths) ~ Temp + offset(log(Exposure))",
                            "binomial", "cloglog"),
  "offset-gamma" = model("trees", "Volume ~ log(Girth) + offset(log(Height))", "gamma", "log"),
  "offset-gaussian" = model("cats", "Hwt ~ Sex + offset(4 * Bwt)", "gaussian", "identity"),

  "intercept-only" = model("warpbreaks", "breaks ~ 1", "poisson", "log"),
  "no-intercept-gaussian" = model("cats", "Hwt ~ 0 + Bwt", "gaussian", "identity"),
  "no-intercept-binomial" = model("birthwt", "low ~ age + lwt - 1", "binomial", "logit"),
  "no-intercept-factor" = model("warpbreaks", "breaks ~ 0 + tension + wool", "poisson", "log"),
  "no-intercept-offset" = model("Insurance", "Claims ~ 0 + Age + offset(log(Holders))",
                                "poisson", "log"),

  "interaction-factors" = model("warpbreaks", "breaks ~ wool * tension", "poisson", "log"),
  "interaction-slopes" = model("iris", "Sepal.Length ~ Species * Petal.Length", "gamma", "log"),
  "interaction-nested" = model("cats", "Hwt ~ Sex / Bwt", "gaussian", "identity"),
  "interaction-numeric" = model("mtcars", "mpg ~ wt * hp", "inverse_gaussian", "log"),
  "square" = model("Mroz", "lfp ~ age + I(age^2) + k5", "binomial", "logit"),
  "poly" = model("quakes", "stations ~ poly(mag, 3) + depth", "quasipoisson", "log"),
  "ns" = model("Mroz", "lfp ~ ns(inc, df = 3) + wc", "binomial", "probit"),

  "missing" = model("airquality", "Ozone ~ Solar.R + Wind + Temp", "gamma", "log"),
  "missing-weights" = model("TitanicSurvival", "survived ~ sex * age", "binomial", "logit",
                            weights = "copies"),
  "missing-ns" = model("airquality", "Ozone ~ ns(Temp, df = 3) + Wind", "quasipoisson", "log"),

  "aliased-gaussian" = model("trees", "Volume ~ Girth + I(2 * Girth) + Height",
                             "gaussian", "identity"),
  "aliased-binomial" = model("birthwt", "low ~ age + lwt + I(age + lwt) + smoke",
                             "binomial", "logit")
))

nested <- function(data, formulas, family, link, ...) {
  list(model = model(data, formulas[1], family, link, ...), formulas = formulas)
}

comparisons <- list(
  "binomial" = nested("birthwt", c("low ~ lwt", "low ~ lwt + factor(race) + smoke"),
                      "binomial", "logit"),
  "poisson-offset" = nested("Insurance", c("Claims ~ Age", "Claims ~ Age + Group"),
                            "poisson", "log", offset = "log_holders"),
  "poisson-three" = nested("warpbreaks", c("breaks ~ 1", "breaks ~ wool + tension",
                                           "breaks ~ wool * tension"), "poisson", "log"),
  "exponential" = nested("leuk", c("time ~ ag", "time ~ ag + log(wbc)"), "exponential", "log"),
  "gaussian-weights" = nested("trees", c("Volume ~ Girth", "Volume ~ Girth * Height"),
                              "gaussian", "identity", weights = "w"),
  "gamma-three" = nested("cats", c("Hwt ~ Bwt", "Hwt ~ Bwt + Sex", "Hwt ~ Bwt * Sex"),
                         "gamma", "log"),
  "gamma-freq-weights" = nested("cats", c("Hwt ~ Bwt", "Hwt ~ Bwt * Sex"), "gamma", "inverse",
                                freq_weights = "copies"),
  "quasipoisson" = nested("quine", c("Days ~ Eth", "Days ~ Eth + Age"), "quasipoisson", "log"),
  "quasibinomial" = nested("snails", c("share ~ Exposure", "share ~ Exposure + Species + Temp"),
                           "quasibinomial", "logit", weights = "N"),
  "nested-by-span" = nested("mtcars", c("mpg ~ wt", "mpg ~ poly(wt, 3)"),
                            "inverse_gaussian", "log")
)

# Fitting ----------------------------------------------------------------------------------------

fixed_dispersion <- function(model) model$family %in% c("binomial", "poisson", "exponential")

log_likelihood <- function(model, fit) {
  if (model$family != "exponential") return(logLik(fit))
  value <- sum(fit$prior.weights * dexp(fit$y, 1 / fitted(fit), log = TRUE))
  structure(value, df = fit$rank, nobs = nobs(fit), class = "logLik")
}

record_fit <- function(model) {
  fit <- converged_fit(model)
  fit_summary <- summary(fit, dispersion = if (fixed_dispersion(model)) 1)
  table <- coef(fit_summary)
  table <- table[match(names(coef(fit)), rownames(table)), , drop = FALSE]  # NA where aliased
  quantile <- if (fixed_dispersion(model)) qnorm(0.975) else qt(0.975, fit$df.residual)
  loglik <- log_likelihood(model, fit)
  used <- fit$data[names(fitted(fit)), "row"]
  shown <- c(1, length(used) %/% 2, length(used))
  new_rows <- read_data(paste0(model$data, "-new"))
  list(
    model = model,
    labels = json_array(glmfast_labels(fit)),
    by_term = lapply(FUN = json_array, list(
      params = table[, 1], std_errors = table[, 2], statistics = table[, 3], pvalues = table[, 4]
    )),
    lower = json_array(table[, 1] - quantile * table[, 2]),
    upper = json_array(table[, 1] + quantile * table[, 2]),
    scalars = list(
      deviance = deviance(fit), null_deviance = fit$null.deviance, df_resid = fit$df.residual,
      df_null = fit$df.null, dispersion = fit_summary$dispersion, loglik = as.numeric(loglik),
      aic = AIC(loglik), bic = BIC(loglik), nobs = nobs(fit), n_dropped = length(fit$na.action)
    ),
    rows = used[shown],
    fitted = json_array(fitted(fit)[shown]),
    predictions = sapply(c("link", "response"), simplify = FALSE, function(scale) {
      json_array(predict(fit, new_rows, type = scale))
    })
  )
}

record_comparison <- function(comparison) {
  fits <- lapply(comparison$formulas, function(formula) {
    converged_fit(modifyList(comparison$model, list(formula = formula)))
  })
  if (fixed_dispersion(comparison$model)) {
    table <- do.call(anova, c(fits, test = "Chisq", dispersion = 1))
    columns <- c("Df", "Deviance", "Pr(>Chi)")
  } else {
    table <- do.call(anova, c(fits, test = "F"))
    columns <- c("Df", "F", "Pr(>F)")
  }
  tests <- lapply(as.data.frame(table)[-1, columns], json_array)
  c(comparison, list(tests = setNames(tests, c("df", "statistic", "pvalue"))))
}

write_cases("tests/reference/glm.json", R.version.string,
            fits = lapply(models, record_fit), lrtests = lapply(comparisons, record_comparison))
