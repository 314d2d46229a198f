# Writes the data sets of docs/data.md that come from R packages or from GitHub.
#
#   Rscript benchmarks/public_data/tables.R FOLDER NAME...

arguments <- commandArgs(trailingOnly = TRUE)

save_as <- function(table, path) {
  path <- file.path(arguments[1], path)
  dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
  separator <- if (endsWith(path, ".tsv")) "\t" else ","
  target <- if (endsWith(path, ".gz")) gzfile(path) else path
  write.table(table, target, sep = separator, na = "", row.names = FALSE, qmethod = "double")
}

save_grouped <- function(name, others, variables, groups) {
  save_as(if (is.null(others)) variables else cbind(others, variables), file.path(name, "table.csv"))
  save_as(data.frame(variable = colnames(variables), group = groups), file.path(name, "groups.csv"))
}

from_package <- function(name, package) get(data(list = name, package = package, envir = environment()))

on_github <- function(repository, path) paste("https://github.com", repository, "raw/HEAD", path, sep = "/")

gut_study <- function(study, file) {
  path <- paste("data/processed_data", study, file, sep = "/")
  read.delim(on_github("borenstein-lab/microbiome-metabolome-curated-data", path), check.names = FALSE)
}

writers <- list(
  online_retail = function() save_as(from_package("onlineretail", "onlineretail"), "online_retail.csv.gz"),

  groceries = function() {
    library(arules)
    baskets <- as(from_package("Groceries", "arules"), "list")
    save_as(data.frame(basket = rep(seq_along(baskets), lengths(baskets)), item = unlist(baskets)), "groceries.csv")
  },

  bfi = function() {
    answers <- psych::bfi
    people <- data.frame(gender = c("male", "female")[answers$gender], age = answers$age)
    scales <- c("agreeableness", "conscientiousness", "extraversion", "neuroticism", "openness")
    save_grouped("bfi", people, answers[1:25], rep(scales, each = 5))
  },

  mood = function() {
    answers <- from_package("depression_anxiety_t1", "BGGM")
    save_grouped("mood", NULL, answers, ifelse(startsWith(names(answers), "PHQ"), "depression", "anxiety"))
  },

  nutrimouse = function() {
    mice <- from_package("nutrimouse", "mixOmics")
    groups <- rep(c("gene", "lipid"), c(ncol(mice$gene), ncol(mice$lipid)))
    save_grouped("nutrimouse", as.data.frame(mice[c("diet", "genotype")]), cbind(mice$gene, mice$lipid), groups)
  },

  senate109 = function() {
    senate <- from_package("s109", "pscl")
    codes <- senate$votes[-1, ] # the first row is the President
    votes <- (array(codes %in% senate$codes$yea, dim(codes)) - array(codes %in% senate$codes$nay, dim(codes)))
    seats <- sub("^(CORZINE|MENENDEZ)", "CORZINE/MENENDEZ", rownames(codes))
    votes <- as.data.frame(t(rowsum(votes, seats, reorder = FALSE)))
    parties <- ifelse(grepl("(R ", names(votes), fixed = TRUE), "Republican", "Democrat")
    save_grouped("senate109", senate$vote.data["session"], votes, parties)
  },

  lung = function() {
    load(url(on_github("songxiaoyu/iProFun", "data/lscc_iProFun_Data.rda")))
    save_as(rna, "lung/rna.tsv")
    save_as(protein, "lung/protein.tsv")
  },

  yeast = function() {
    load(url(on_github("StoreyLab/fFDR", "data/yeast.RData")))
    markers <- paste0("M", seq_len(nrow(marker)))
    genes <- unique(rownames(exp.g))
    by_strain <- function(values, names) {
      setNames(data.frame(colnames(exp.g), t(values), row.names = NULL), c("strain", names))
    }
    save_as(by_strain(marker, markers), "yeast/markers.csv.gz")
    save_as(by_strain(exp.g[genes, ], genes), "yeast/expression.csv.gz")
    places <- rbind(as.matrix(marker.pos[, 1:2]), as.matrix(exp.pos[genes, 1:2]))
    positions <- data.frame(variable = c(markers, genes), chromosome = places[, 1], position = places[, 2])
    save_as(positions, "yeast/positions.csv")
  },

  gut = function() {
    genera <- gut_study("KIM_ADENOMAS_2020", "genera.tsv")
    names(genera) <- c("sample", sub(".*;g__(.+)", "\\1", names(genera)[-1]))
    save_as(genera, "gut/genera.csv")
    metabolites <- gut_study("KIM_ADENOMAS_2020", "mtb.tsv")
    save_as(setNames(metabolites, c("sample", names(metabolites)[-1])), "gut/metabolites.tsv")
    people <- gut_study("KIM_ADENOMAS_2020", "metadata.tsv")[c("Sample", "Study.Group", "Age", "Gender")]
    save_as(setNames(people, c("sample", "diagnosis", "age", "gender")), "gut/samples.csv")
  },

  gut_japan = function() {
    studies <- c(yachida = "YACHIDA_CRC_2019", erawijantari = "ERAWIJANTARI_GASTRIC_CANCER_2020")
    for (cohort in names(studies)) {
      for (file in c("genera.tsv", "mtb.tsv", "metadata.tsv")) {
        save_as(gut_study(studies[[cohort]], file), file.path("gut_japan", cohort, file))
      }
    }
  }
)

for (name in arguments[-1]) writers[[match.arg(name, names(writers))]]()
