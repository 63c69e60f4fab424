# Writes robust.json, R's answers for tests/inference/test_robust_against_r.py:
#   Rscript tests/reference/robust.R

source("tests/reference/common.R")
suppressPackageStartupMessages({
  library(emmeans)
  library(survey)
})
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)

# Tests of type II, with the model's covariance and with HC0.
type_two <- function(model) {
  fit <- converged_fit(model)
  test <- function(...) json_array(car::Anova(fit, test.statistic = "Wald", ...)$Chisq)
  list(model = model, wald = test(), robust = test(vcov. = sandwich::vcovHC(fit, "HC0")),
       likelihood = json_array(car::Anova(fit)$`LR Chisq`))
}

# CR2 for a linear model.
few_clusters <- function(model, cluster) {
  data <- r_rows(model)
  fit <- lm(as.formula(model$formula), data)
  cov <- sandwich::vcovCL(fit, cluster = data[[cluster]], type = "HC2")
  list(model = model, cluster = cluster, std_errors = json_array(sqrt(diag(cov))))
}

# survey multiplies the sandwich by n / (n - 1), which is taken off again.
weighted_sample <- function(model, term) {
  data <- r_rows(model)
  design <- svydesign(~1, weights = data[[model$weights]], data = data)
  fit <- do.call(svyglm, list(as.formula(model$formula), design, family = quasibinomial(),
                              control = list(epsilon = 1e-14, maxit = 100)))
  test <- regTermTest(fit, term, method = "LRT")
  excess <- nrow(data) / (nrow(data) - 1)
  list(model = model, term = term, std_errors = json_array(sqrt(diag(vcov(fit)) / excess)),
       gain = test$chisq, design_effects = json_array(test$lambda / excess))
}

nested_means <- function(model, term) {
  means <- summary(emmeans(converged_fit(model), term), type = "response")
  list(model = model, term = term, fit = json_array(means$rate), se = json_array(means$SE))
}

write_cases(
  "tests/reference/robust.json", R.version.string,
  type_two = list(
    counts = type_two(model("quine", "Days ~ Eth * Sex * Lrn", "poisson", "log")),
    slopes = type_two(model("birthwt", "low ~ age * smoke + factor(race) * lwt", "binomial", "logit"))
  ),
  few_clusters = list(
    cars = few_clusters(model("mtcars", "mpg ~ wt + factor(cyl)", "gaussian", "identity"), "copies"),
    air = few_clusters(model("quakes", "stations ~ mag + depth", "gaussian", "identity"), "w")
  ),
  weighted_sample = list(
    births = weighted_sample(model("birthwt", "low ~ factor(race) + smoke + age", "binomial",
                                   "logit", weights = "w"), "factor(race)")
  ),
  nested_means = list(
    sprays = nested_means(model("InsectSprays", "count ~ maker + spray + factor(copies)",
                                "poisson", "log"), "maker"),
    across = nested_means(model("InsectSprays", "count ~ maker + spray + factor(copies)",
                                "poisson", "log"), "copies")
  )
)
