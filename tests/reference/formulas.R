# R's model matrices, for tests/formula. From the project's root:
#   Rscript tests/reference/formulas.R
#
# A matrix is stored as the product of its transpose with two fixed vectors. That keeps the file
# small, and any wrong entry still shows.

library(splines)
library(jsonlite)
options(contrasts = c("contr.treatment", "contr.treatment"))
set.seed(20)

make_data <- function(n, reach) {
  pick <- function(levels) sample(rep_len(levels, n))
  with_gaps <- function(values) replace(values, sample(n, n %/% 8), NA)
  data <- data.frame(
    y = round(rnorm(n), 2), x = round(runif(n, -reach, reach), 3), z = round(runif(n, 0.5, 5), 2),
    k = pick(1:5), s = rpois(n, 4), f = rpois(n, 3) + 1L,
    a = factor(pick(c("p", "q", "r"))), b = factor(pick(c("u", "v", "w"))),
    c = factor(pick(c("m", "n"))), cs = pick(c("m", "n", "oak")),
    o = ordered(pick(c("low", "mid", "high", "top")), c("low", "mid", "high", "top")),
    u = factor(pick(c("z", "b", "m")), c("unused", "z", "m", "b")),
    flag = pick(c(TRUE, FALSE)), Sepal.Length = round(runif(n, 4, 8), 1),
    "my var" = round(runif(n, 1, 2), 2), yield = pick(c(900, 1500.7, 2000, 3100)),
    tied = pmax(round(rnorm(n, 0.5), 2), 0), check.names = FALSE
  )
  data$xm <- with_gaps(pick(seq(-1.4, 1.4, 0.1) |> round(1)))
  data$ym <- with_gaps(data$y)
  data$am <- with_gaps(data$a)
  data$flagm <- with_gaps(data$flag)
  data$rare <- ifelse(is.na(data$xm), "dropped", data$cs)
  data
}
train <- make_data(48, 2)
new <- make_data(10, 4)
new$x[1:2] <- c(-3.5, 3.5)
new$rare <- new$cs

formulas <- c(
  'cbind(s,f) ~ x',
  'y ~ x + offset(log(z))',
  'y ~ log(z) + sqrt(z)',
  'y ~ x + I(x^2)',
  'y ~ k + I(k^2)',
  'y ~ x + I(x**2)',
  'y ~ poly(x,2)',
  'y ~ poly(x,2,raw=TRUE)',
  'y ~ ns(x,df=4)',
  'y ~ bs(x,df=5)',
  'y ~ bs(x,5)',
  'y ~ scale(x)',
  'y ~ factor(k)',
  'y ~ relevel(a,ref="q")',
  'y ~ a/b',
  'y ~ a/x',
  'y ~ b %in% a',
  'y ~ (a+b)^2',
  'y ~ (a+b+x)^2',
  'y ~ a*b',
  'y ~ a*b*c',
  'y ~ x*a',
  'y ~ a:b + x',
  'y ~ b:a + a + b',
  'y ~ x:a + a',
  'y ~ a:b',
  'y ~ 0 + a:b',
  'y ~ a:x',
  'y ~ a + a:b',
  'y ~ 0 + a + b',
  'y ~ 0 + x + a',
  'y ~ 0 + a:x + b',
  'y ~ a:b + b:c',
  'y ~ a:x + b:x',
  'y ~ a*b - a',
  'y ~ Sepal.Length',
  'y ~ log(Sepal.Length)',
  'y ~ `my var`',
  'y ~ log(`my var`)',
  'y ~ yield',
  'y ~ log(yield)',
  'y ~ o',
  'y ~ flag',
  'y ~ I(x>0)',
  'y ~ u',
  'y ~ cs',
  'y ~ x - 1',
  'y ~ 1',
  'y ~ (a+b):c',
  'y ~ (a+b)/c',
  'y ~ 0',
  'y ~ -1 + a',
  'y ~ a - 1 + 1',
  'y ~ 0 + x - 0',
  'y ~ x + z - x + a',
  'y ~ z:x + x',
  'y ~ x*z*k',
  'y ~ (x + z + k + flag)^3',
  'y ~ (a + b + c)^2 - a:b',
  'y ~ (b:x + c + z)^2',
  'y ~ c/(b + x)',
  'y ~ c/b/x',
  'y ~ c*b/x',
  'y ~ (x + z) %in% (b + c)',
  'y ~ c + x:b %in% c',
  'y ~ 0 + x + x:c',
  'y ~ 0 + x + z + x:c + z:b',
  'y ~ 0 + x:c + z + z:b',
  'y ~ 0 + flag + c',
  'y ~ flag:c + x:flag',
  'y ~ u:c',
  'y ~ cs*flag',
  'y ~ c:x:z',
  'y ~ poly(x, 2):c',
  'y ~ c*poly(x, 2)',
  'y ~ c:poly(x, 2):b',
  'y ~ poly(x, 2):poly(z, 3)',
  'y ~ z:poly(x, 2):c:ns(k, 2)',
  'y ~ C(a, sum)',
  'y ~ C(a, contr.helmert)',
  'y ~ C(o, contr.poly)',
  'y ~ C(factor(k), poly)',
  'y ~ C(a, treatment, base=2)',
  'y ~ C(a, contr.treatment(3, base=3))',
  'y ~ 0 + C(a, base=2)',
  'y ~ C(a, sum)*C(b, helmert)',
  'y ~ C(a, sum):x + C(o, poly)*c',
  'y ~ 0 + relevel(a, "r")',
  'y ~ relevel(a, ref=2)',
  'y ~ relevel(factor(k), ref="3")',
  'y ~ factor(a, levels=c("r", "p", "q"))',
  'y ~ factor(a, levels=c("r", "p"))',
  'y ~ factor(k, levels=5:1, labels=c("e", "d", "c", "b", "a"))',
  'y ~ as.factor(k/2)',
  'y ~ cut(k, c(0, 2, 4, Inf))',
  'y ~ cut(k, c(1, 3, 5))',
  'y ~ cut(k, c(1, 3, 5), include.lowest=TRUE)',
  'y ~ cut(k, c(1, 3, 5), right=FALSE)',
  'y ~ 0 + cut(k, c(1, 3, 5), right=F, include.lowest=T)',
  'y ~ cut(z, breaks=c(-Inf, 2, Inf), labels=c("low", "high"))',
  'y ~ cut(yield, c(0, 1500.5, 1501, 5000))',
  'y ~ ns(x, 1)',
  'y ~ ns(x, 2)',
  'y ~ ns(x, 3)',
  'y ~ ns(x, 7)',
  'y ~ 0 + ns(x, df=4, intercept=TRUE)',
  'y ~ ns(x, knots=c(0.5, -0.5))',
  'y ~ ns(x, df=3, Boundary.knots=c(-1, 1))',
  'y ~ ns(x, knots=quantile(x, c(0.3, 0.6)))',
  'y ~ splines::ns(log(z), 3)',
  'y ~ ns(tied, 4)',
  'y ~ ns(-tied, 4)',
  'y ~ bs(x)',
  'y ~ bs(x, degree=1, df=3)',
  'y ~ bs(x, degree=2, knots=0)',
  'y ~ 0 + bs(x, df=6, intercept=TRUE)',
  'y ~ bs(x, df=5, Boundary.knots=c(-1, 1))',
  'y ~ bs(tied, 6)',
  'y ~ poly(x, 1)',
  'y ~ poly(x, degree=6)',
  'y ~ poly(k, 4)',
  'y ~ poly(yield, 3, raw=T)',
  'y ~ scale(x, scale=FALSE)',
  'y ~ scale(x, center=FALSE)',
  'y ~ scale(x, center=1, scale=2)',
  'y ~ scale(z):c',
  'y ~ I(-x^2) + I(2^-x) + I(2^z^0.5) + I(x - z - k) + I(x/z/k) + I(x*-z + 1e-1)',
  'y ~ I(k %% 2) + I(k %/% 2) + I(-k %% 3) + I(x * flag) + I(flag + flag)',
  'y ~ exp(x) + abs(x) + log1p(z) + log(z, 2) + log(z, base=10) + log10(z) + sin(2*pi*x)',
  'y ~ floor(x) + ceiling(x) + round(x) + sign(x) + atan(x) + plogis(x) + qlogis(z/10)',
  'y ~ pmin(x, 0) + pmax(x, z) + ifelse(x > 0, log(x), k) + as.numeric(flag)',
  'y ~ I(x > 0 & z < 3) + I(x > 0 | !flag) + I(!x > 0) + I(k != 2) + I(k <= 2)',
  'y ~ (x > 0) + (k >= 3):z',
  'y ~ I(a == "q") + I("p" != a) + I(cs == c) + I(a %in% c("p", "r")) + I(k %in% 2:3)',
  'y ~ x + offset(z) + offset(log(k))',
  'y ~ offset(z)',
  'log(z) ~ x',
  's/(s + f) ~ x',
  'cbind(s, 20 - s) ~ c',
  'y ~ xm + am',
  'ym ~ x + offset(xm)',
  'ym ~ ns(xm, 3) + scale(z)',
  'ym ~ poly(x, 2) + bs(xm, 4)',
  'y ~ am:xm + log(z + xm^2)',
  'y ~ I(xm > 0) + I(am == "p")',
  'y ~ I(xm > 0 & flag)',
  'y ~ I(xm > 0 | flag)',
  'y ~ is.na(xm) + ifelse(is.na(xm), 0, xm)',
  'y ~ rare + xm',
  'y ~ factor(round(xm)) + flagm',
  'y ~ interaction(a, c)',
  'y ~ interaction(c, k %% 2, drop=TRUE):z - 1',
  'y ~ interaction(u, c, sep="_", lex.order=TRUE)',
  'y ~ interaction(am, c)',
  'y ~ paste(u, c) + paste0("k", k)',
  'y ~ paste(c, flag, sep="-")',
  'y ~ as.character(yield)',
  'y ~ droplevels(u) + as.integer(z) + as.logical(k - 1)',
  'y ~ as.numeric(u) + as.integer(o) + as.numeric(am)',
  'y ~ as.numeric(as.character(yield))',
  'y ~ ordered(k)',
  'y ~ as.ordered(a) * c',
  'y ~ factor(cs, levels=c("oak", "m", "n"), ordered=TRUE)',
  'y ~ cut(z, c(0, 2, 3, 9), ordered_result=TRUE)',
  'y ~ C(ordered(a)) + C(ordered(b), sum)',
  'y ~ factor(a, levels=c("p", "q", "r"), labels=c("one", "two", "one"))',
  'y ~ factor(a, exclude="p")',
  'y ~ factor(a, levels=rev(levels(a)))',
  'y ~ C(a, contr.SAS) + C(b, MASS::contr.sdif)',
  'y ~ C(o, contr.sum(4)) + C(a, contr.helmert(nlevels(a)))',
  'y ~ C(a, contr.treatment(levels(a), base=2))',
  'y ~ C(a, contr.treatment, base=3)',
  'y ~ C(o, poly, 1) * c',
  'y ~ C(o, helmert, how.many=2) + C(a, sum, 1) + C(b, treatment, how.many=1)',
  'y ~ C(o, contr.poly(4, c(1, 2, 5, 20)))',
  'y ~ C(o, contr.poly, 2, scores=c(9, 2, 5, 20))',
  'y ~ C(o, c(3, -1, -1, -1))',
  'y ~ C(o, cbind(c(1, 1, -1, -1), c(1, 0, 0, 0)), 2)',
  'y ~ C(a, matrix(c(1, 0, -1, 0, 2, 1), ncol=2)) + C(b, matrix((1:6)^2 %% 7, 3, byrow=TRUE))',
  'y ~ cbind(x, z) * c',
  'y ~ cbind(xm, depth=z)',
  'y ~ cbind(log(z), flag)',
  'y ~ poly(x, z, degree=2)',
  'y ~ c:polym(x, z, k, degree=2, raw=TRUE)',
  'y ~ poly(x, deg=2) + ns(z, df=2, knots=2)',
  'y ~ ifelse(x > 0, "up", "down") + ifelse(cs %in% c("oak"), "tree", cs)',
  'y ~ ifelse(k > 3, "4+", k)',
  'y ~ ifelse(xm > 0, "up", "down")',
  'y ~ ifelse(x > -1, x, NA)',
  'y ~ ifelse(x > -1, cs, NA)',
  'y ~ I(flag == T) + xor(x > 0, flag)',
  'y ~ cut(x, seq(-6, 7, by=6)) + cut(z, seq(0, 6, length=3), labels=FALSE)',
  'y ~ bs(z, knots=seq(2, by=0.5, length.out=3)) + ns(x, knots=-c(1, 0)/2)',
  'y ~ ns(z, knots=seq(4, 2)) + ns(k, knots=seq(to=4, by=2, length.out=2))',
  'y ~ bs(x, knots=rep(0, 2)) + bs(z, knots=rep(c(2, 3), times=c(1, 2)), degree=2)',
  'y ~ factor(k, levels=seq_len(5), labels=rep(c("lo", "hi"), c(2, 3)))',
  'y ~ ns(log(z), knots=log(c(2, 3))) + findInterval(x, c(-1, 0, 1))',
  'y ~ pmin(x, z, k) + pmax(xm, 0, na.rm=TRUE) + atan2(x, z) + pnorm(x) + lgamma(z)'
)

# On new data R computes these statistics again, where glmfast reuses them.
training_only <- c(
  'y ~ cut(x, 3)',
  'y ~ cut(z, quantile(z), include.lowest=TRUE)',
  'y ~ I(x - mean(x)) + I(z/sd(z)) + I(z > median(z)) + I((x - min(x))/max(z))',
  'y ~ I(scale(x)^2)',
  'y ~ I(x/var(x)) + I(z/sum(z)) + ns(k, 2, Boundary.knots=range(k) + c(-1, 1))',
  'y ~ cut(z, quantile(z, 0:3/3), include.lowest=TRUE)',
  'y ~ as.numeric(factor(yield)) + as.numeric(factor(u)) + as.numeric(factor(flag))',
  'y ~ as.integer(relevel(a, "q")) + as.numeric(cut(x, 3))',
  'y ~ factor(yield, labels=c("d", "c", "b", "a"))',
  'y ~ poly(cbind(x, z), 3)',
  'y ~ addNA(am) + factor(flagm, exclude=NULL)'
)

dot_columns <- c("x", "y", "c", "my var")
dot_formulas <- c(
  'y ~ .',
  'y ~ .^2',
  'log(y + 10) ~ . - x',
  'y ~ c*.',
  'y ~ 0 + . + I(x^2)'
)

# Random sums and products of variables, to test the order of terms and the choice of coding.
random_terms <- function(depth) {
  if (depth == 0) return(sample(c("b", "c", "flag", "x", "z"), 1))
  operator <- sample(c("+", "+", ":", ":", "*", "/", "%in%"), 1)
  text <- paste(random_terms(depth - 1), operator, random_terms(sample(depth, 1) - 1))
  if (runif(1) < 0.4) paste0("(", text, ")", if (runif(1) < 0.3) "^2") else text
}
random_formulas <- unique(replicate(
  60, paste(sample(c("y ~", "y ~ 0 +"), 1), random_terms(3), sample(c("", "", "- c", "- x"), 1))
))

digest <- function(values) {
  if (is.null(values)) return(NULL)
  rows <- seq_len(NROW(values))
  signif(crossprod(as.matrix(values), cbind(sin(rows), cos(rows^2))), 11)
}

describe <- function(text, data, new = NULL, lax = FALSE) {
  # A formula that makes an ordered factor gets R's own default.
  if (grepl("ordered", text)) {
    before <- options(contrasts = c("contr.treatment", "contr.poly"))
    on.exit(options(before))
  }
  frame <- model.frame(as.formula(text), data, drop.unused.levels = TRUE)
  terms <- terms(frame)
  matrix <- model.matrix(terms, frame)
  case <- list(
    formula = unbox(text), names = as.character(colnames(matrix)),
    terms = attr(terms, "term.labels"), assign = attr(matrix, "assign"),
    dropped = as.integer(attr(frame, "na.action")) - 1L, matrix = digest(matrix),
    response = digest(model.response(frame)), offset = digest(model.offset(frame))
  )
  if (!is.null(new)) {
    terms <- delete.response(terms)
    frame <- model.frame(terms, new, xlev = .getXlevels(terms, frame))
    case$new_matrix <- digest(model.matrix(terms, frame, attr(matrix, "contrasts")))
    case$new_offset <- digest(model.offset(frame))
    case$new_missing <- as.integer(attr(frame, "na.action")) - 1L
  }
  if (ncol(data) < ncol(train)) case$columns <- names(data)
  if (lax) case$lax <- unbox(TRUE)
  toJSON(Filter(Negate(is.null), case), digits = NA)
}

cases <- suppressWarnings(c(
  lapply(formulas, describe, train, new),
  lapply(training_only, describe, train),
  lapply(c('y ~ x^2', trimws(random_formulas)), describe, train, lax = TRUE),
  lapply(dot_formulas, describe, train[dot_columns], new)
))
as_columns <- function(data) toJSON(data, dataframe = "columns", na = "null", digits = NA)
writeLines(c(
  paste0('{"levels":', toJSON(lapply(Filter(is.factor, train), levels)), ","),
  paste0('"train":', as_columns(train), ","),
  paste0('"new":', as_columns(new), ","),
  '"cases":[', paste(cases, collapse = ",\n"), "]}"
), "tests/reference/formulas.json")
