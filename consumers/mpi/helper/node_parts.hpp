// A hidden directory in which a job's nodes leave their summaries for each other. It is how they meet once
// MPI can no longer carry anything, and it needs a file system that they share.
#pragma once

#include <filesystem>

#include "consumers/render/job/job_report.hpp"

namespace hwtap::mpi {

class NodeParts {
 public:
  // Its name is `stem`, a dash, and the job's key.
  NodeParts(const std::filesystem::path& stem, std::uint64_t key, std::uint32_t node);

  // Both return whether it is there, and this user's.
  bool create() const;
  bool exists() const;

  void remove() const;

  // Removes those that killed jobs have left under the same stem.
  void remove_older() const;

  // When a summary was made: in the ordinary way, after some rank of the job had ended, or after all this
  // node's had.
  enum class Stage { running, alarmed, ended };

  void put(std::string_view summary, Stage stage) const;

  // How many nodes have come so far.
  std::size_t count(Stage stage) const;

  // Adds the latest summary of each node but this one, and `own` in its place.
  void merge_into(render::JobReport& job, std::string_view own) const;

  // Returns true for only one of the nodes that ask with the same words.
  bool claim(const std::string& what) const;
  bool is_claimed(const std::string& what) const;

  // A place for this node to write a file that it then renames.
  std::filesystem::path draft() const { return path_ / (std::to_string(node_) + ".draft"); }

 private:
  std::map<std::uint32_t, Stage> latest_stages() const;

  std::filesystem::path stem_;
  std::filesystem::path path_;
  std::uint32_t node_;
};

// A rank whose helper has failed sends its host's name instead of a summary.
void add_encoded_node(render::JobReport& job, std::string_view summary);

}  // namespace hwtap::mpi
