# Writes custom.json, R's answers for tests/families/test_custom_families.py:
#   Rscript tests/reference/custom.R

source("tests/reference/common.R")

loglog <- structure(class = "link-glm", list(
  name = "loglog",
  linkfun = function(mu) -log(-log(mu)),
  linkinv = function(eta) exp(-exp(-eta)),
  mu.eta = function(eta) exp(-eta - exp(-eta)),
  valideta = function(eta) TRUE
))

record_fit <- function(data, formula, family) {
  rows <- read_data(data)
  fit <- glm(as.formula(formula), family, rows, weights = copies)
  for (step in 1:100) {
    fit <- glm(as.formula(formula), family, rows, weights = copies, start = coef(fit))
  }
  stopifnot(distance_left(fit) < 1e-9)
  list(data = data, formula = formula, params = json_array(coef(fit)),
       std_errors = json_array(sqrt(diag(vcov(fit)))), deviance = deviance(fit),
       null_deviance = fit$null.deviance, aic = fit$aic)
}

write_cases("tests/reference/custom.json", R.version.string, fits = list(
  "binomial-loglog" = record_fit("birthwt", "low ~ lwt + smoke", binomial(loglog)),
  "trials-loglog" = record_fit("menarche", "cbind(Menarche, Total - Menarche) ~ Age",
                               binomial(loglog)),
  "poisson-power" = record_fit("warpbreaks", "breaks ~ wool + tension", poisson(power(1 / 3))),
  "gamma-power" = record_fit("trees", "Volume ~ Girth + Height", Gamma(power(1 / 3))),
  "tweedie-power" = record_fit("quine", "Days ~ Eth + Age", statmod::tweedie(1.5, 1 / 3)),
  "quasi-mu" = record_fit("quine", "Days ~ Eth + Age", quasi("log", "mu")),
  "quasi-1.5" = record_fit("quine", "Days ~ Eth + Age", statmod::tweedie(1.5, 0)),
  "quasi-mu^2" = record_fit("trees", "Volume ~ Girth + Height", quasi(power(1 / 3), "mu^2")),
  "quasi-mu^3" = record_fit("cats", "Hwt ~ Bwt + Sex", quasi("identity", "mu^3")),
  "quasi-binary" = record_fit("birthwt", "low ~ lwt + smoke", quasibinomial())
))
