// Scores the rows of cells.bin with the BDT in model.xml, and writes the responses to out.bin.
#include <fstream>
#include <string>
#include <vector>

#include "TMVA/Reader.h"

void tmva_reader(char analysis) {
    std::vector<std::string> names;
    std::ifstream lines("names.txt");
    for (std::string name; std::getline(lines, name);) names.push_back(name);

    std::vector<float> row(names.size());
    TMVA::Reader reader("Silent");
    for (size_t at = 0; at < names.size(); at++) reader.AddVariable(names[at], &row[at]);
    reader.BookMVA("BDT", "model.xml");

    std::ifstream cells("cells.bin", std::ios::binary);
    std::ofstream out("out.bin", std::ios::binary);
    while (cells.read(reinterpret_cast<char *>(row.data()), row.size() * sizeof(float))) {
        std::vector<float> responses;
        if (analysis == 'C') responses.push_back(reader.EvaluateMVA("BDT"));
        if (analysis == 'M') responses = reader.EvaluateMulticlass("BDT");
        if (analysis == 'R') responses = reader.EvaluateRegression("BDT");
        out.write(reinterpret_cast<char *>(responses.data()), responses.size() * sizeof(float));
    }
}
