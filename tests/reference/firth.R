# Writes firth.json, brglm2's answers for tests/fitting/test_firth_against_r.py:
#   Rscript tests/reference/firth.R

library(brglm2)
source("tests/reference/common.R")

models <- list()
for (link in c("logit", "probit", "cloglog", "cauchit")) {
  variant <- function(data, formula) model(data, formula, "binomial", link)
  models[[paste0("ordinary-", link)]] <- variant("birthwt", "low ~ lwt + factor(race) + smoke")
  # Every car with three gears is automatic, and every one with five is manual.
  models[[paste0("partly-separated-", link)]] <- variant("mtcars", "am ~ factor(gear)")
  # No snail died in the first week.
  models[[paste0("cbind-separated-", link)]] <- variant(
    "snails", "cbind(Deaths, N - Deaths) ~ Species + factor(Exposure) + Temp"
  )
}

models <- c(models, list(
  "separated-logit" = model("iris", "setosa ~ Petal.Length", "binomial", "logit"),
  "separated-probit" = model("iris", "setosa ~ Petal.Length", "binomial", "probit"),
  "proportion" = model("menarche", "share ~ Age", "binomial", "probit", weights = "Total"),
  "binomial-weights" = model("birthwt", "low ~ lwt + ht", "binomial", "logit", weights = "copies"),
  "binomial-freq-weights" = model("Titanic", "Survived ~ Class + Sex * Age", "binomial", "logit",
                                  freq_weights = "Freq"),
  "binomial-offset" = model("snails", "cbind(Deaths, N - Deaths) ~ Temp + offset(log(Exposure))",
                            "binomial", "cloglog"),
  "poisson" = model("InsectSprays", "count ~ spray", "poisson", "log"),
  "poisson-separated" = model("snails", "Deaths ~ Species + factor(Exposure) + Rel.Hum",
                              "poisson", "log"),
  "poisson-weights" = model("warpbreaks", "breaks ~ wool + tension", "poisson", "log",
                            weights = "w"),
  "poisson-offset" = model("ships", "incidents ~ type + year + offset(log(service))",
                           "poisson", "log")
))

record_fit <- function(model) {
  # Full steps run away under the cauchit link. The warnings are about the non-integer responses
  # from which brglm2 makes its start.
  fit <- suppressWarnings(call_glm(model, method = "brglmFit", type = "AS_mean",
                                   epsilon = 1e-11, maxit = 5000, slowit = 0.2))
  stopifnot(fit$converged, max(abs(fit$grad), na.rm = TRUE) < 1e-7)
  list(
    model = model,
    labels = json_array(glmfast_labels(fit)),
    params = json_array(coef(fit)),
    std_errors = json_array(sqrt(diag(vcov(fit)))),
    deviance = deviance(fit)
  )
}

write_cases("tests/reference/firth.json",
            paste0(R.version.string, ", brglm2 ", packageVersion("brglm2")),
            fits = lapply(models, record_fit))
